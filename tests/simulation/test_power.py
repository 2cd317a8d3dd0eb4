"""Power, energy, path loss and the error in an estimated fade, against sums and draws that are made here."""

import numpy as np
import pytest
from scipy.stats import norm

import noisyvote
from noisyvote.injection.propagation import LinkMoves
from noisyvote.simulation.engine import received_words
from noisyvote_hw.errors import InputError
from support.scenarios import figure, perfect, rate, recorded, trees
from support.trials import prepare_trial, received

RNG = np.random.default_rng(2)
TARGETS = RNG.normal(20, 1, 50)
WORDS = TARGETS[:, None] + RNG.normal(0, [0.2, 0.5, 1], (50, 3))
GAINS = np.array([1, 2, 0.5])
NOISE = {"kind": "awgn", "variance": 0.5}
PATHS = {"kind": "path_loss", "distance_m": [10, 20, 30], "exponent": 2, "loss_at_1m_db": -20}
LOSSES = np.array([1, 4, 9])


def scenario(folder, **keys):
    usual = {"channels": [NOISE], "gains": {"kind": "given", "values": GAINS.tolist()}}
    return recorded(folder, WORDS, TARGETS, "regression", 5000, **usual | keys)


def run(folder, **keys):
    return noisyvote.run(scenario(folder, **keys), workers=1)


def test_power_and_energy_are_those_of_the_words_that_are_sent(tmp_path):
    faults = [{"kind": "crash", "nodes": [0]}, {"kind": "stuck_at", "nodes": [1], "value": 7}]
    channels = [NOISE, {"kind": "erasure", "rate": 0.5}]
    done = run(tmp_path, faults=faults, channels=channels, energy={"symbol_s": 1e-3, "link_j_per_bit": 1})
    power = 4 * 49 + 0.25 * np.mean(WORDS[:, 2] ** 2)
    found = [figure(done, metric).value for metric in ("power", "energy_j", "channel_uses")]
    assert found == pytest.approx([power, power * 1e-3, 2])


def test_a_digital_link_counts_its_symbols_and_its_gain(tmp_path):
    link = {"kind": "digital", "ebn0_db": 9, "modulation": "qpsk", "code": "hamming"}
    keys = {"format": {"kind": "fixed", "bits": 8}, "energy": {"symbol_s": 1, "link_j_per_bit": 1}}
    done = run(tmp_path, channels=[link], **keys)
    found = [figure(done, metric).value for metric in ("power", "energy_j", "channel_uses")]
    assert found == pytest.approx([GAINS @ GAINS, 8 * GAINS @ GAINS, 18])


def test_centring_saves_what_the_note_says(tmp_path):
    gains = {"kind": "uniform", "constraint": "power", "budget": 6}
    plain, centred = run(tmp_path, gains=gains), run(tmp_path, gains=gains | {"centre": True})
    saving = np.mean(WORDS**2) / WORDS.var(axis=0).mean()
    assert [figure(done, "power").value for done in (plain, centred)] == pytest.approx([6, 6])
    assert figure(plain, "mse_noise").theory / figure(centred, "mse_noise").theory == pytest.approx(saving)
    assert any(f"about {10 * np.log10(saving):.0f} dB less" in warning for warning in plain.warnings)
    assert not any("gains.centre" in warning for warning in centred.warnings)


@pytest.mark.parametrize("kind", ["uniform", "optimal", "joint"])
def test_no_node_passes_its_own_limit(tmp_path, kind):
    gains = {"kind": kind, "constraint": "power", "budget": 30, "centre": True, "max_power": [1, 2, 3]}
    found = run(tmp_path, gains=gains, combiners=["robust_lr"]).weights.gain.to_numpy()
    assert found**2 * WORDS.var(axis=0) == pytest.approx([1, 2, 3], rel=1e-3)


@pytest.mark.parametrize("digital", [False, True])
def test_planners_and_links_meet_a_path_loss_as_more_noise(tmp_path, digital):
    keys = {"gains": "joint", "combiners": ["lmmse"], "format": {"kind": "fixed", "bits": 6}}
    near, far = NOISE, NOISE | {"variance": (0.5 * LOSSES).tolist()}
    if digital:
        near = {"kind": "digital", "ebn0_db": 10}
        far = near | {"ebn0_db": (10 - 10 * np.log10(LOSSES)).tolist()}
    lossy, by_hand = run(tmp_path, channels=[near, PATHS], **keys), run(tmp_path, channels=[far], **keys)
    assert lossy.weights.gain.to_numpy() == pytest.approx(by_hand.weights.gain.to_numpy(), rel=1e-3)
    assert figure(lossy, "mse").value == pytest.approx(figure(by_hand, "mse").value, rel=1e-3)


@pytest.mark.parametrize("centre", [False, True])
def test_an_analog_link_keeps_the_error_of_its_estimate_for_a_block(tmp_path, centre):
    channels = [{"kind": "fading", "block": 50, "estimation_error": 0.1}, NOISE | {"variance": 1e-16}]
    words = received(scenario(tmp_path, channels=channels, gains={"kind": "uniform", "centre": centre}))
    origin = WORDS[:, 0].mean() * centre
    factors = (words[0].reshape(-1, 50) - origin) / (WORDS[:, 0] - origin)
    assert np.ptp(factors, axis=1).max() < 0.01 < factors.std()


@pytest.mark.parametrize("modulation", ["bpsk", "qpsk"])
def test_the_bits_of_a_word_share_the_error_of_its_estimate(tmp_path, modulation):
    rng = np.random.default_rng(1)
    known, missed = (np.sqrt(power / 2) * rng.normal(size=(10**6, 2)) @ [1, 1j] for power in (0.8, 0.2))
    turned = (known + missed) * known.conj() / abs(known)
    leak = turned.imag * (modulation == "qpsk")
    first, second = (norm.sf(10**0.5 * (turned.real + sign * leak)) for sign in (1, -1))
    both, one = np.mean(first * second), np.mean(first + second - 2 * first * second)
    link = {"kind": "digital", "ebn0_db": 10, "code": "parity", "modulation": modulation}
    channels = [link, {"kind": "fading", "estimation_error": 0.2}]
    done = noisyvote.run(perfect(tmp_path, 1, format="sign", channels=channels, combiners=["majority"]), workers=1)
    assert figure(done, "unanswered").value == rate(one)
    assert figure(done, "mismatch").value - figure(done, "unanswered").value == rate(both)


@pytest.mark.parametrize("modulation", ["bpsk", "qpsk"])
def test_a_nearly_perfect_estimate_gives_the_closed_form_of_a_perfect_one(tmp_path, modulation):
    link = {"kind": "digital", "ebn0_db": 6, "code": "hamming", "modulation": modulation}
    keys = {"format": {"kind": "fixed", "bits": 8}, "run": {"trials": 1, "inferences": 200_000}}
    perfect_estimate, nearly = (
        run(tmp_path, channels=[link, {"kind": "fading", "estimation_error": error}], **keys) for error in (0, 1e-9)
    )
    assert figure(nearly, "unanswered").value == rate(figure(perfect_estimate, "unanswered").theory, 200_000)
    assert figure(nearly, "mse").value == pytest.approx(figure(perfect_estimate, "mse").theory, rel=0.03)


def test_in_an_injection_a_wrong_estimate_scales_no_decoded_word(tmp_path):
    links = prepare_trial(scenario(tmp_path, **DIGITAL | ESTIMATED)).hardware
    moves = LinkMoves(links, received_words(links, 100))
    assert moves.scaled(0, np.arange(100), np.ones(100)) == pytest.approx(1)


def test_a_plug_in_is_measured_behind_the_path_loss(tmp_path):
    class Hiss(noisyvote.Channel):
        def apply(self, words):
            return words.values + 0.5**0.5 * words.normal()

    own, built_in = (
        run(tmp_path, channels=[noise, PATHS], combiners=["lmmse"]) for noise in (Hiss(kind="hiss"), NOISE)
    )
    assert own.weights.weight.to_numpy() == pytest.approx(built_in.weights.weight.to_numpy(), rel=0.06)


def test_centred_words_are_not_exported(tmp_path):
    design = trees(channels=[NOISE], memory={"bits": 8}, gains={"kind": "uniform", "centre": True})
    with pytest.raises(InputError, match="send their words whole"):
        noisyvote.export(design, tmp_path / "export")


WEIGHTED = {"run": {"sampling": "importance"}}
SYMBOLS = {"energy": {"symbol_s": 1}}
DIGITAL = {"format": {"kind": "fixed", "bits": 4}, "channels": [{"kind": "digital", "ebn0_db": 3}]}
ESTIMATED = {"channels": [*DIGITAL["channels"], {"kind": "fading", "estimation_error": 0.1}]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (SYMBOLS | WEIGHTED | {"faults": [{"kind": "crash", "nodes": [0]}]}, "power that faulty nodes send"),
        (SYMBOLS | DIGITAL, "leave the digital ones free"),
        (SYMBOLS | {"requirements": [{"metric": "energy_j", "at_most": 1}]}, "gets no verdict"),
        (DIGITAL | ESTIMATED | WEIGHTED, "several bits or words share"),
        (DIGITAL | {"gains": {"kind": "uniform", "max_power": 1}}, "use max_gain"),
        (
            {"gains": {"kind": "uniform", "centre": True}, "channels": [{"kind": "fading", "equalise": False}]},
            "not equalised",
        ),
        ({"channels": [PATHS]}, "does nothing without noise"),
        ({"channels": [NOISE, PATHS | {"exponent": None}]}, "turn a distance into a loss"),
    ],
)
def test_what_would_be_wrong_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, **keys)


def test_one_trial_gives_the_exact_power_of_its_rows_unless_chance_moves_it(tmp_path):
    def power(trials=1, **crash):
        given = scenario(tmp_path, faults=[{"kind": "crash", "nodes": [0], **crash}])
        given["data"]["train_fraction"] = 0.5
        return given, figure(given | {"run": {"trials": trials, "inferences": 500}}, "power")

    given, found = power()
    words = prepare_trial(given).hardware.outputs
    assert [found.low, found.high] == pytest.approx([np.square(GAINS[1:]) @ np.square(words[1:]).mean(axis=1)] * 2)
    assert power(mean_up_s=0.01, mean_down_s=0.01)[1].high == np.inf
    _, of_splits = power(trials=5)
    assert of_splits.low < of_splits.value < of_splits.high < np.inf
