from types import SimpleNamespace

from noisyvote.report.topics.logic import _rates


def rate(value):
    return SimpleNamespace(sampled=(value, 1, 10), on_rows=(value, 1, 20), in_field=(value, 1, 30))


def test_each_rate_of_the_logic_has_each_interval_under_its_own_heading():
    logic = SimpleNamespace(silent=[rate(2), rate(3)], detected=[rate(4), rate(5)], fit_open=99, fit_guarded=60)
    table = _rates(logic, 1)
    assert "comes to 39 FIT" in table.caption
    assert dict(zip(table.header, zip(*table.rows, strict=True), strict=True)) == {
        "rate": ("silent FIT", "detected or hung FIT"),
        "for the sampling alone": ("3 (1 to 10)", "5 (1 to 10)"),
        "on the evaluation rows": ("3 (1 to 20)", "5 (1 to 20)"),
        "for new rows": ("3 (1 to 30)", "5 (1 to 30)"),
    }
