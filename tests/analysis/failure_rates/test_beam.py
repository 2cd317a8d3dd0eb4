"""From an emulated beam to the report's figures. The truth is what the beam was given."""

import numpy as np
import pytest
from scipy.stats import chi2

import noisyvote
from noisyvote.analysis.failure_rates.beam import Measurement
from noisyvote.report.first_page import FirstPage
from noisyvote.report.topics.beam import site_entries, upset_entry
from noisyvote.scenario.loading.document import parse
from noisyvote.store.records.plan import RecordingRecord
from noisyvote.store.records.trial import TrialLog
from noisyvote_hw.devices.beam.emulated_beam import Irradiation
from noisyvote_hw.devices.beam.log import DeviceEvent, DeviceLog, FoundUpset
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.sites.declared import Declared
from support.commands import command
from support.scenarios import figure, trees
from support.tools import PROGRAMS, require

RATE = 0.02
WIDE = (60, (2,)), (70, (3,))  # a strike of two bits and one of three, by their times


def in_a_beam(kind, beam, inferences=2000, **keys):
    require(*PROGRAMS[kind])
    device = {"kind": kind, "label": "board", "on_mismatch": "record", "read_back_every_s": 0.1, "emulated_beam": beam}
    return trees(2, inferences, memory={"bits": 8, "protection": ["none", "parity"]}, devices=[device | keys])


@pytest.mark.parametrize("kind", ["qemu", "verilator"])
def test_the_intervals_cover_what_the_beam_was_given(kind, monkeypatch):
    befell, befall = [], Irradiation._befall
    monkeypatch.setattr(Irradiation, "_befall", lambda self, event: (befell.append(event), befall(self, event)))
    beam = {"rate_per_bit_s": RATE, "adjacent": [0.7, 0.3], "hangs_per_s": 0.5, "restarts_per_s": 1}
    results = noisyvote.run(in_a_beam(kind, beam, flux_per_cm2_s=1e12, timeout_s=0.5), workers=1)
    rates = results.device_rates.set_index("quantity")
    given = {"rate_per_bit_s": RATE, "cross_section_cm2_per_bit": RATE / 1e12, "share_of_2_bit_strikes": 0.3}
    for quantity, truth in (given | {"hang_per_s": 0.5, "restart_per_s": 1}).items():
        assert rates.low[quantity] < truth < rates.high[quantity]
    assert rates["count"]["hang_per_s"] == befell.count(2) > 0
    assert rates["count"]["restart_per_s"] == befell.count(3) > 0
    assert set(results.upsets[results.upsets.outcome == "silent"].node) == {0, 1}  # two flips get past parity
    lost = results.device_events.inferences.sum() / figure(results, "unanswered").value
    assert lost == pytest.approx(2000, rel=0.1)
    assert figure(results, "silent").value > 0
    assert results.budget.set_index("source").value["devices"] > 0
    assert set(results.theory.verdict) == {"assumptions not met"}


def test_strikes_across_words_are_counted_once_at_the_devices_own_addresses(monkeypatch):
    struck, befall = [], Irradiation._befall
    monkeypatch.setattr(Irradiation, "_befall", lambda self, event: (struck.append(event), befall(self, event)))
    monkeypatch.setattr("noisyvote.api.running.publish", lambda stored: None)
    beam = {"rate_per_bit_s": RATE / 2, "across_words": [0.5, 0.3, 0.2]}
    scenario = in_a_beam("verilator", beam, read_back_every_s=0.02)
    scenario["seed"] = 2  # under which no strike undoes another before a read-back
    results = noisyvote.run(scenario | {"memory": {"bits": 8, "protection": "tmr"}}, workers=1)
    rates = results.device_rates.set_index("quantity")
    assert rates["count"]["rate_per_bit_s"] == results.upsets.strikes.sum() == len(struck) < len(results.upsets) / 1.4
    for height, share in enumerate([0.5, 0.3, 0.2], 1):
        assert rates.low[f"share_of_{height}_word_strikes"] < share < rates.high[f"share_of_{height}_word_strikes"]
    assert "silent" in set(results.upsets.outcome)  # a device keeps TMR's copies side by side
    assert any("across_words: [" in line for line in results.summary)


def test_each_strike_is_logged_and_a_fluence_is_added_without_a_new_run(tmp_path, monkeypatch):
    struck, ask = [], Irradiation._befall
    monkeypatch.setattr(Irradiation, "_befall", lambda self, event: (struck.append(event), ask(self, event)))
    scenario = in_a_beam("verilator", {"rate_per_bit_s": RATE / 4}) | {"channels": [{"kind": "awgn", "snr_db": 10}]}
    monkeypatch.setattr("noisyvote.api.running.publish", lambda stored: None)
    first = noisyvote.run(scenario, out=tmp_path, workers=1)
    keys = {"devices.board.fluence_per_cm2": 1e10, "devices.board.field_flux_per_cm2_h": 10}
    keys |= {"requirements": [{"metric": "silent", "at_most": 0.5}]}
    second = noisyvote.run(scenario, out=tmp_path, overrides=keys, workers=1)
    assert first.upsets.groupby("node").strikes.sum().tolist() == [struck.count(0), struck.count(1)]
    bits, count = len(noisyvote.inject(scenario, workers=1).bits), len(struck)
    section = np.array([count, chi2.ppf(0.025, 2 * count) / 2, chi2.ppf(0.975, 2 * count + 2) / 2]) / bits / 1e10
    rates = second.device_rates.set_index("quantity")[["value", "low", "high"]]
    np.testing.assert_allclose(rates.loc["cross_section_cm2_per_bit"], section)
    entry = parse(next(line for line in second.summary if "kind: upset" in line).partition(": ")[2])
    assert Upset(**entry).field_rate_per_bit_s == pytest.approx(section[0] * 10 / 3600, rel=1e-3)
    terms = first.budget.set_index("source").value
    assert terms.drop("total").sum() == pytest.approx(terms["total"])


def measured(*upsets, read_backs=100, watched_s=100):
    found = [FoundUpset(time_s, None, 0, 0, 0, 1, widths, "masked") for time_s, widths in upsets]
    beam = dict.fromkeys(("fluence_per_cm2", "flux_per_cm2_s", "field_flux_per_cm2_h"))
    log = DeviceLog(100, 2000, 100, 100, watched_s, read_backs, found, [])
    return Measurement(
        "board", RecordingRecord(read_back_every_s=1, is_emulated=False, **beam), [TrialLog(0, log)], True
    )


@pytest.mark.parametrize(
    ("measurement", "warning"),
    [
        (measured(*WIDE, *((time_s, (1,)) for time_s in range(50))), ""),
        (measured(*((time_s, (1,)) for time_s in range(50))), "flipped 2 or 3 bits, though up to 7.1% may"),
        (measured(*WIDE, *((time_s, (1, 1)) for time_s in range(50))), "not neighbours"),
        (measured(*WIDE, *[(7, (1,))] * 30), "more than a steady rate"),
        (measured(*WIDE, *[(7, (1,))] * 25, read_backs=1), "about 3% too low"),
        (measured(read_backs=0, watched_s=0), "not measured"),
    ],
)
def test_counts_that_break_the_assumptions_are_warned_of(measurement, warning):
    assert [warning in str(caution) for caution in measurement.cautions()] == [True] * bool(warning)


def test_the_entry_is_a_valid_fault_and_is_never_a_rate_of_0():
    assert Upset(**parse(upset_entry(measured()))).rate_per_bit_s == pytest.approx(3 * 3.689 / 2e5, rel=1e-3)
    fault = Upset(**parse(upset_entry(measured((1, (2,)), (2, (4,)), (3, (40,))))))
    assert [fault.adjacent[width - 1] for width in (1, 2, 4, 16)] == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3], abs=2e-6)


def test_the_upper_entry_bounds_each_width_also_those_that_were_not_met():
    fault = Upset(**parse(upset_entry(measured(*((time_s, (1,)) for time_s in range(20)), (30, (5,))), upper=True)))
    limits = [chi2.ppf(0.975, 2 * count + 2) / 2 / 2e5 for count in (20, 0, 0, 1)]
    assert fault.rate_per_bit_s * np.array(fault.adjacent)[[0, 1, 2, 4]] == pytest.approx(limits, rel=1e-3)


def read_back(*words, read_backs=100):
    """A measurement from the time, the address, the mask and the widths of each changed word."""
    measurement = measured(read_backs=read_backs)
    for time_s, address, mask, widths in words:
        measurement.logs[0].upsets.append(FoundUpset(time_s, None, 0, address, address, mask, widths, "masked"))
    return measurement


def test_the_same_bits_at_consecutive_addresses_in_one_read_back_are_one_strike():
    one_tall = [(1, 4, 0b110, (2,)), (1, 5, 0b100110, (2, 1)), (1, 6, 0b110, (2,))]
    with_unused_bits = [(2, 0, 0b11, (1,)), (2, 1, 0b11, (1,))]
    apart = [(3, 7, 1, (1,)), (4, 8, 1, (1,)), (4, 10, 1, (1,)), (4, 11, 2, (1,))]
    found = read_back(*one_tall, *with_unused_bits, *apart)
    assert (found.heights, found.widths) == ({1: 5, 2: 1, 3: 1}, {1: 6, 2: 1})
    fault = Upset(**parse(upset_entry(found)))
    assert fault.across_words == pytest.approx([5 / 7, 1 / 7, 1 / 7], abs=2e-6)
    assert fault.rate_per_bit_s == pytest.approx(7 / 2e5, rel=1e-3)
    upper = Upset(**parse(upset_entry(found, upper=True)))
    limits = chi2.ppf(0.975, 2 * np.array([5, 1, 1]) + 2) / 2 / 2e5
    assert (upper.rate_per_bit_s * np.array(upper.across_words) > 0.999 * limits).all()
    column = read_back(*((1, address, 1, (1,)) for address in range(40)))
    assert any("40 consecutive words" in str(caution) for caution in column.cautions())


@pytest.mark.parametrize("share", [0, 0.05])
def test_strikes_that_meet_by_chance_are_not_taken_for_one(share):
    """Each read-back finds 1% of the bits flipped, so 1% of the strikes lie just after another."""
    rng, words, strikes = np.random.default_rng(0), [], 0
    for time_s in range(1000):
        masks = np.zeros(101, int)
        for _ in range(rng.poisson(20)):
            address = rng.integers(100)
            masks[address : address + 1 + (rng.random() < share)] ^= 1 << rng.integers(20)
            strikes += 1
        words += [(time_s, at, mask, (1,) * mask.bit_count()) for at, mask in enumerate(masks.tolist()) if mask]
    found = read_back(*words, read_backs=1000)
    value, low, high = found.share_of_height(2)
    assert low <= share < high
    assert value == pytest.approx(share, abs=0.004)
    assert found.strikes == pytest.approx(0.99 * strikes, rel=0.004)  # another 1% undo each other


def test_hangs_and_unexplained_errors_become_sites_at_their_rates_in_the_field():
    events = [DeviceEvent(1, None, kind, 1, "") for kind in ("hang", "restart", "restart", "unexplained")]
    beam = {"fluence_per_cm2": 1e10, "flux_per_cm2_s": None, "field_flux_per_cm2_h": 13}
    recording = RecordingRecord(read_back_every_s=1, is_emulated=False, **beam)
    found = Measurement("a: b", recording, [TrialLog(0, DeviceLog(100, 2000, 100, 80, 70, 70, [], events))], True)
    stops, unexplained = (Declared(**parse(entry)) for entry in site_entries(found))
    fits = [chi2.ppf(0.975, 2 * count + 2) / 2 / 0.8e10 * 13e9 for count in (3, 1)]
    assert [stops.fit_detected, unexplained.fit_silent] == pytest.approx(fits, rel=1e-3)
    assert stops.fit_silent == 0
    assert stops.nature == unexplained.nature == "transient"


def test_the_first_page_and_compare_are_about_the_beam(tmp_path, monkeypatch):
    monkeypatch.setattr("noisyvote.api.running.publish", lambda stored: None)
    scenario = in_a_beam("verilator", {"rate_per_bit_s": RATE}, 500, nodes=[1], flux_per_cm2_s=1e12)
    scenario["requirements"] = [{"metric": "unanswered", "at_most": 1}]
    scenario["run"]["mission_s"] = 3e8
    results = noisyvote.run(scenario, out=tmp_path / "a", workers=1)
    page = FirstPage.of(results._stored, results._stored.findings[0])
    (shown,) = (each for each in page.figures if each.title == "cross-section (cm² per bit), emulated")
    section = results.device_rates.set_index("quantity").value["cross_section_cm2_per_bit"]
    assert float(shown.value) == pytest.approx(section, rel=0.01)
    assert page.verdict == ["Every requirement is met, in the conditions of this test only."]
    assert results.requirements.holds_for_s.max() < 10
    assert any("does not age" in warning for warning in page.warnings)
    assert page.struck == {"memory": {1}, "words": set()}
    assert page.system["devices"] == ["node 1 on device 'board' (verilator), read back and repaired every 0.1 s"]
    assert any("node 0, which no recorded device hosted" in item for item in page.left_out)
    with pytest.raises(InputError, match="cannot be replayed"):
        results.predictions()

    noisyvote.run(scenario, out=tmp_path / "b", overrides={"devices.board.flux_per_cm2_s": 1e10}, workers=1)
    lines = command("compare", tmp_path / "a", tmp_path / "b").out.splitlines()
    assert [line.endswith("higher in B") for line in map(str.strip, lines) if "cm² per bit" in line] == [True]
