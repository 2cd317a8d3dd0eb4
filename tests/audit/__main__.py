"""Audit the verdicts on random designs. The exit status is 1 if they break the promise.

An oracle that shares no code with the product works out each design's true figure. The product then judges a bad limit,
5% beyond the truth, and a good one, ten times short of it. The audit fails if over 2.5% of the bad limits pass, or if
over 5% of the good ones do not after a verdict's advice was taken once. It also fails if a run raises an error, or if
one kind, metric or sampler has over twice those shares and chance does not explain that. An advised run that is
forecast to take longer than --cap counts as not passed.

A design has one to five nodes, words of up to six bits, up to six types of row, and several faults and channels. One in
eight has tiny perceptrons. It is drawn again if its truth is 0, is not known to 1.5%, or is too rare: below 1e-10 of
the worst loss or 1e-25 FIT, or below 3e-4 to 5e-3 where importance sampling does not apply. No good limit is judged
where a rate's would reach 1, or where the rows are expected to hold fewer than 1.5 harmful ones. A seed gives the same
design until the generator changes.

The oracle sums over every pattern of words, with closed forms and quadratures for noise, fades and time. With too many
patterns it uses weighted Monte Carlo. It trains its own stumps, but reads fitted weights, gains and networks from a
run.

The audit leaves out:

- devices, the site `rtl`, percentiles, latency, energy and the guard's own metrics;
- `calibrate`, `fixed_point` other than its default, `data.ranges`, `allocation`, `snr_db`, `covariance`,
  `estimation_error`, compute times and sweeps; and `across_words`, except for FIT;
- the saturation of a receiver in fixed point, so with `memory` and impulses the truth can be too high;
- trees with more than one split, and nodes with more than one tree;
- for networks: layers other than dense ones, networks without `memory`, and undetected errors in two words at once;
- for `lmmse`: digital links, recordings, and fades that are not equalised;
- for `lying`: collusion, FIT, and formats other than `fixed`;
- for `over_the_air`: fades, and nodes with memory;
- for `guarded` and `oracle`: fades; and for `guarded`, wrong words that are not so wild as always to be dropped;
- for FIT: noisy links, onsets and ends, more than two classes, and separate upsets in different words.
"""

import argparse
import gc
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from audit import tally
from audit.generator.designs import draw
from audit.runner import CAP_S, audit

_SEARCHED = 5000  # seeds, after which a choice of kinds that none has is given up


def _arguments():
    as_written = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(prog="scripts/audit", description=__doc__, formatter_class=as_written)
    parser.add_argument("designs", nargs="?", type=int, default=200, help="how many (default: %(default)s)")
    parser.add_argument("--first-seed", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--workers", type=int, default=1, help="processes (default: %(default)s)")
    parser.add_argument("--kinds", nargs="+", default=[], help="only designs with all of these, such as: fading mse")
    parser.add_argument("--replay", type=int, nargs="+", metavar="SEED", help="show these designs and their verdicts")
    parser.add_argument("--built", action="store_true", help="instead, compare the simulator, the C and the Verilog")
    parser.add_argument("--cap", type=float, default=CAP_S, help="seconds for an advised run (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=Path("results/audit.jsonl"), help="default: %(default)s")
    arguments = parser.parse_args()
    if min(arguments.designs, arguments.workers) < 1 or min([arguments.first_seed, *(arguments.replay or [])]) < 0:
        parser.error("designs and workers count from 1, and seeds from 0")
    return arguments


def _has(traits, kinds):
    """A kind is named as in the table, such as `allocation:given`, or without its family."""
    return set(kinds) <= {*traits, *(trait.partition(":")[2] for trait in traits)}


def _seeds(first, kinds):
    """The seeds whose first design has these kinds. If its truth does not suit, the seed's design may lack them."""
    last_found = first
    for seed in count(first):
        if not kinds or _has(draw(seed).traits, kinds):
            last_found = seed
            yield seed
        elif seed - last_found > _SEARCHED:
            sys.exit(f"none of {_SEARCHED} designs has all of: {', '.join(kinds)}")


def _outcomes(seeds, workers, cap_s):
    if workers == 1:
        yield from (audit(seed, cap_s) for seed in seeds)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"))
    try:
        yield from (done.result() for done in as_completed([pool.submit(audit, seed, cap_s) for seed in seeds]))
    finally:
        pool.shutdown(cancel_futures=True)


def _audited(arguments):
    """The outcomes, each of which is written as soon as it is known. Ctrl-C ends the audit with those so far."""
    seeds = _seeds(arguments.first_seed, arguments.kinds)
    outcomes = []
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with arguments.out.open("w", encoding="utf-8", buffering=1) as file:
        try:
            while missing := arguments.designs - len(outcomes):
                for outcome in _outcomes(islice(seeds, missing), arguments.workers, arguments.cap):
                    if outcome.error or _has(outcome.traits, arguments.kinds):
                        outcomes.append(outcome)
                        print(json.dumps(asdict(outcome)), file=file)
                        for line in tally.lapses([outcome]):
                            print(f"[{len(outcomes)} of {arguments.designs}] {line}", file=sys.stderr)
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
    return outcomes


def _built_designs_differ(seeds):
    from audit import built  # it needs XGBoost and LightGBM

    differing = 0
    for seed in seeds:
        try:
            built.check(seed)
        except Exception as error:  # the audit goes on, and fails at its end
            differing += 1
            print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
    print(f"The simulator, the C and the Verilog agree on {len(seeds) - differing} of {len(seeds)} designs.")
    return bool(differing)


def main():
    arguments = _arguments()
    gc.freeze()
    if arguments.built:
        first = arguments.first_seed
        return _built_designs_differ(arguments.replay or range(first, first + arguments.designs))
    if arguments.replay:
        lapses = tally.lapses([audit(seed, arguments.cap, print) for seed in arguments.replay])
        print("\n".join(lapses) or "The verdicts are right.")
        return bool(lapses)
    outcomes = _audited(arguments)
    print(tally.summary(outcomes))
    breaches = tally.breaches(outcomes)
    if len(outcomes) < arguments.designs:
        breaches.append("the audit was cut short")
    print("\n".join(f"FAILED: {breach}" for breach in breaches) or "The promise holds.")
    return bool(breaches)


if __name__ == "__main__":
    with TemporaryDirectory(prefix="noisyvote-audit-") as state:
        os.environ["XDG_STATE_HOME"] = state  # so that the runs leave no origins in the user's home
        sys.exit(main())
