"""The report, as files and in a real browser."""

import base64
import csv
import re
import shutil
from xml.etree import ElementTree

import pytest

import noisyvote
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.files import publish
from noisyvote.report.page import figures
from noisyvote.report.topics.cautions import warnings
from noisyvote.store.folder import ResultsFolder
from support.browser import browse, printed_pages
from support.plots import crowded
from support.scenarios import stumps

LABEL = "=1+1<script>document.title='run'</script>$\\x$ _木"
PROBE = """<iframe src="report.html" width="900" height="700" onload="const page = this.contentDocument;
page.querySelectorAll('details').forEach(details => details.open = true);
document.body.textContent = ['images', page.images.length,
'drawn', [...page.images].filter(image => image.naturalWidth).length,
'scripts', page.scripts.length, 'overflow', page.documentElement.scrollWidth - page.documentElement.clientWidth,
'text', page.body.innerText].join('|')"></iframe>"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sixty nodes, eight combiners and a three-way sweep, with hostile text wherever a user can give some."""
    guarded = {"kind": "guarded", "label": LABEL}
    others = [{"kind": "trimmed_mean", "trim": trim, "label": f"_trim{trim}"} for trim in (0.1, 0.3)]
    scenario = stumps(
        60, 1000, 2, description=LABEL, memory={"scrub_every_s": 0.5}, format={"kind": "fixed", "bits": 8}
    )
    scenario |= {
        "faults": [
            {"kind": "stuck_at", "nodes": [3], "value": 4, "onset_s": 0.3, "label": LABEL},
            {"kind": "upset", "fit_per_mbit": 100},
        ],
        "channels": ["awgn"],
        "combiners": ["unweighted", "reweighted", "majority", "median", "native", guarded, *others],
        "sweep": {
            "channels.awgn.snr_db": [-5, 40],
            "format.bits": [4, 8],
            "memory.protection": {LABEL: "none", "-b": "tmr"},
        },
        "requirements": [{"combiner": LABEL, "metric": "error", "at_most": 0.05}],
    }
    out = tmp_path_factory.mktemp("report")
    noisyvote.run(scenario, out=out, workers=1)
    return out


def test_a_browser_draws_every_figure_and_shows_labels_as_text(folder):
    (folder / "probe.html").write_text(PROBE)
    seen = browse(folder, "--allow-file-access-from-files", "--dump-dom", (folder / "probe.html").as_uri())
    images = len(list((folder / "figures").glob("*.svg")))
    assert images >= 5
    assert f"images|{images}|drawn|{images}|scripts|0|overflow|0|" in seen
    assert LABEL.replace("<", "&lt;").replace(">", "&gt;") in seen
    assert seen.index("Of 8 designs") < seen.index("Error budget") < seen.rindex("with seed 1")


def test_it_prints(folder):
    assert 4 <= printed_pages(folder) <= 16


def test_the_page_needs_no_other_file(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"""(src|href)=["'](?!data:|#)|url\(|@import""", page)
    assert page.count("<figure>") == page.count("<figcaption>") == len(list((folder / "figures").glob("*.pdf")))


def test_labels_stay_text_in_the_plots(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    drawings = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    texts = {element.text.strip() for drawing in drawings for element in drawing.iter() if element.text}
    assert {LABEL, "_trim0.1"} <= texts
    assert not any(element.tag.endswith("script") for drawing in drawings for element in drawing.iter())


def test_no_labels_overlap(folder):
    for name, figure in figures(StoredRun.read(ResultsFolder(folder)), None).items():
        assert crowded(figure) == [], name


def test_a_label_that_the_font_lacks_is_named(folder):
    (warning,) = [text for text in warnings(StoredRun.read(ResultsFolder(folder))) if "font" in text]
    assert "cannot draw 木 in" in warning


def test_the_first_page_has_the_system_in_plain_words_and_no_path(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    first = page[page.index("<body") : page.index("<details")]
    wanted = (
        "Of 8 designs",
        "Key figures",
        "node 59",
        "scrub period 500 ms",
        "Gaussian noise: SNR",
        "What is left out",
    )
    assert [words for words in wanted if words not in first] == []
    assert not re.search(r"snr_db|scrub_every_s|memory\.protection", page[: page.index("<h2>The scenario")])
    assert str(folder.parent) not in page


def test_no_cell_is_a_formula(folder):
    for file in folder.glob("*.csv"):
        with file.open(encoding="utf-8", newline="") as stream:
            cells = {cell for row in csv.reader(stream) for cell in row}
        assert f"'{LABEL}" in cells
        assert all(re.fullmatch(r"-([\d.]+(e[-+]\d+)?|inf)", cell) for cell in cells if cell.startswith(tuple("=+-@")))


def test_the_report_is_rebuilt_from_the_store_alone(folder, tmp_path):
    for name in ("run.json", "store.sqlite"):
        shutil.copy(folder / name, tmp_path)
    page = publish(StoredRun.read(ResultsFolder(tmp_path))).read_text(encoding="utf-8")
    assert (tmp_path / "results.csv").read_bytes() == (folder / "results.csv").read_bytes()
    assert page == (folder / "report.html").read_text(encoding="utf-8")


def test_nothing_seen_is_drawn_as_a_limit(tmp_path):
    scenario = stumps(channels=["awgn"], sweep={"channels.awgn.snr_db": [-10, 0, 80]})
    assert "hollow triangle" in noisyvote.run(scenario, out=tmp_path).report.read_text(encoding="utf-8")


def test_an_injection_gives_its_formula_and_no_mttf_for_the_memory_alone(tmp_path):
    scenario = stumps(3, memory={"scrub_every_s": 1}, faults=[{"kind": "upset", "fit_per_mbit": 100}])
    page = noisyvote.inject(scenario, out=tmp_path).report.read_text(encoding="utf-8")
    assert all(words in page for words in ("FIT = 3.6e12", "memory only", "(×3.00)", "carry half"))
    assert "years" not in page


def test_a_preset_says_which_numbers_are_illustrative(tmp_path):
    scenario = stumps(3, preset="ice40_hx8k", energy={"idle_w": 1})
    page = noisyvote.run(scenario, out=tmp_path).report.read_text(encoding="utf-8")
    assert "link delay 20 µs</td><td>Illustrative" in page
    assert "idle power" not in page.partition("Assumptions</h2>")[2]
