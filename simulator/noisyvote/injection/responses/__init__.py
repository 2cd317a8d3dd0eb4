"""How each combiner's result responds to a change in one node's word, while the other words stay as they arrived.

A rule that declares its form (linear, a vote or a trimmed mean) has a shortcut, whose time does not grow with the
number of nodes. Any other rule is run again on all the words.
"""

from noisyvote.combiners import Rule
from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.injection.responses.base import Reception, Response
from noisyvote.injection.responses.fixed_point import fixed_point_response
from noisyvote.injection.responses.floating_point import floating_point_response


def response_of(rule: Rule, reception: Reception, is_told_faults: bool) -> Response:
    """The fastest response that is right for this rule."""
    if isinstance(rule, FixedRule):
        return fixed_point_response(rule, reception)
    return floating_point_response(rule, reception, is_told_faults)
