import numpy as np
import pytest
from scipy import stats

from noisyvote_hw.channels.awgn import Awgn
from noisyvote_hw.channels.fading import Fading
from noisyvote_hw.errors import InputError
from noisyvote_hw.signal.effect import HardwareSummary
from support.chance import assert_follows, assert_mean, assert_share
from support.hardware import hardware, send


def amplitude(k_factor):
    return stats.rice(np.sqrt(2 * k_factor), scale=(2 * k_factor + 2) ** -0.5)


@pytest.mark.parametrize("k_factor", [0, 1, 10])
def test_the_amplitude_is_rician_with_unit_power(k_factor):
    words, _ = send(hardware([[2, -2]], channels=[Fading(k_factor=k_factor, equalise=False)]), 50_000)
    assert_follows(words / np.tile([2, -2], 25_000), amplitude(k_factor))
    assert_mean(words**2, 4)


@pytest.mark.parametrize("equalise", [True, False])
@pytest.mark.parametrize("k_factor", [0, 4])
def test_the_error_rate_of_binary_words(k_factor, equalise):
    channels = [Awgn(variance=1), Fading(k_factor=k_factor, equalise=equalise, nodes=[1])]
    words, _ = send(hardware([[1], [1]], gains=[2, 2], channels=channels), 300_000)
    rayleigh = (1 - np.sqrt(2 / 3)) / 2  # (1 - sqrt(γ / (1 + γ))) / 2, at γ = g² / 2σ² = 2
    faded = amplitude(k_factor).expect(lambda a: stats.norm.sf(2 * a)) if k_factor else rayleigh
    assert_share(words < 0, np.array([stats.norm.sf(2), faded]))


def test_equalised_rayleigh_noise_is_students_t():
    assert_follows(send(hardware([[0], [0]], channels=[Fading(), Awgn(variance=1)]), 30_000)[0], stats.t(2))


def test_a_fade_holds_for_its_block_and_no_longer():
    words, _ = send(hardware([[1]], channels=[Fading(block=7, equalise=False)]), 70_000, width=1000)
    blocks = words.reshape(-1, 7)
    assert (blocks == blocks[:, :1]).all()
    assert_mean(blocks[::2, 0] * blocks[1::2, 0], np.pi / 4)


@pytest.mark.parametrize(("k_factor", "block"), [(0, 1), (3, 5)])
def test_the_outage_probability(k_factor, block):
    system = hardware([[1]], channels=[Fading(k_factor=k_factor, block=block, outage_db=-6)])
    expected = amplitude(k_factor).cdf(10**-0.3)
    assert_share(np.isnan(send(system, 200_000)[0][:, ::block]), expected)
    assert system.distribution().erasures[0][1] == pytest.approx(expected)


@pytest.mark.parametrize("k_factor", [0, 5, 1000])
def test_the_noise_that_is_declared_for_fitting_is_the_noise_that_arrives(k_factor):
    system = hardware([[0]], channels=[Fading(k_factor=k_factor, outage_db=-10), Awgn(variance=2)])
    words, _ = send(system, 200_000)
    assert_mean(words[~np.isnan(words)] ** 2, system.link_model().mean_covariance[0, 0])


@pytest.mark.parametrize(("k_factor", "outage_db"), [(0, None), (0, 200), (1e4, -200), (1e4, 10)])
def test_the_declared_noise_is_finite_at_the_extremes(k_factor, outage_db):
    assert 0 < hardware([[0]], channels=[Fading(k_factor=k_factor, outage_db=outage_db)]).link_model().magnified < 100


def test_an_equalised_fade_without_noise_is_refused():
    with pytest.raises(InputError, match="does nothing without noise"):
        Fading().check(HardwareSummary(1, None, False, None, False, 1000, 1, None))
