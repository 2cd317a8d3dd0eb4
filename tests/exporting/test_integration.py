"""The exported C in a user's program: its flags, two designs side by side, C++, an AVR, and `make predict`."""

import ctypes
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor

import noisyvote
from support.exports import Built, plant, raw
from support.scenarios import trees
from support.tools import require

SWITCHES = pd.DataFrame(np.arange(32)[:, None] >> np.arange(5) & 1, columns=["a", "b", "c", "noisyvote_d", "e"])
TOTALS = SWITCHES.sum(axis=1).to_numpy() - 2.5
TABLE, SCORE = plant()


def additive(offset=0, data=(), **keys):
    """A model of the sum of five switches, and a table in which two or three of them are on."""
    model = GradientBoostingRegressor(n_estimators=5, max_depth=1, learning_rate=1).fit(SWITCHES, TOTALS + offset)
    seen = pd.concat([SWITCHES.assign(y=TOTALS + offset)[abs(TOTALS) < 1]] * 5)
    given = {"table": seen, "target": "y", "task": "regression", **dict(data)}
    ensemble = {"kind": "imported", "model": model, "nodes": 1}
    return {"data": given, "ensemble": ensemble, "memory": {"bits": 16}, "combiners": ["native"], **keys}


@pytest.mark.parametrize(
    ("word", "overflowing"),
    [
        ({"kind": "fixed", "bits": 8}, [False] * 32),
        ({"kind": "fixed", "bits": 8, "fraction_bits": 6, "overflow": "wrap"}, abs(TOTALS) > 2),
        ({"kind": "fixed", "bits": 8, "fraction_bits": 7}, abs(TOTALS) > 1),
        ({"kind": "fixed", "bits": 20, "fraction_bits": 19}, abs(TOTALS) > 1),
    ],
)
def test_a_sum_that_the_table_never_showed_is_right_or_flagged(word, overflowing, tmp_path):
    built = Built(noisyvote.export(additive(format=word), tmp_path).folder)
    statuses, results = built.predict(SWITCHES)
    assert built.passes_its_vectors
    assert statuses.tolist() == np.where(overflowing, 4, 0).tolist()
    assert results[statuses == 0] == pytest.approx(TOTALS[statuses == 0], abs=0.02)


def test_a_row_outside_a_range_is_refused_and_one_on_its_end_is_not(tmp_path):
    built = Built(noisyvote.export(additive(data={"ranges": {"b": [-0.1, 1]}}), tmp_path).folder)
    ends = np.float32([-0.1, 1])
    rows = np.zeros((4, 5))
    rows[:, 1] = [*ends, *np.nextafter(ends, np.float32([-np.inf, np.inf]))]
    assert built.predict(rows)[0].tolist() == [0, 0, 2, 2]


class Node(ctypes.Structure):
    _fields_ = [("members", ctypes.c_void_p), ("memory", ctypes.POINTER(ctypes.c_uint32))]


def test_every_answer_that_two_flips_under_secded_change_has_status_3(tmp_path):
    built = Built(noisyvote.export(trees(memory={"bits": 8, "protection": "secded"}), tmp_path).folder)
    rows = np.random.default_rng(0).normal(0, 0.05, (500, 10))
    _, sound = built.predict(rows)
    memory = Node.in_dll(built.library, "noisyvote_node_1").memory
    changed = 0
    for bit in range(0, 256, 9):
        memory[bit // 32] ^= 3 << min(bit % 32, 30)
        statuses, results = built.predict(rows)
        built.library.noisyvote_scrub()
        assert set(statuses[results != sound]) <= {3}
        changed += np.count_nonzero(results != sound)
    assert changed > 500


def test_tmr_outvotes_a_strike_on_two_consecutive_words(tmp_path):
    folder = noisyvote.export(trees(memory={"bits": 8, "protection": "tmr"}), tmp_path).folder
    words = (folder / "rtl/node0.hex").read_text().split()
    assert words == words[: len(words) // 3] * 3
    built = Built(folder)
    rows = np.random.default_rng(0).normal(0, 0.05, (100, 10))
    sound = built.predict(rows)
    memory = Node.in_dll(built.library, "noisyvote_node_0").memory
    for cell in range(20):
        memory[cell] ^= 2**32 - 1
        memory[cell + 1] ^= 2**32 - 1
        np.testing.assert_array_equal(built.predict(rows), sound)
        built.library.noisyvote_scrub()


def test_two_designs_go_into_one_program_of_c_plus_plus(tmp_path):
    require("g++")
    folders = [
        noisyvote.export(additive(offset), tmp_path / name, prefix=name).folder
        for name, offset in (("pump", 0), ("Fan", 100))
    ]
    (main := tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "pump/c/pump.h"
        #include "Fan/c/Fan.h"
        int main() {
            float on[PUMP_FEATURES] = {1, 1, 1, 1, 1}, a, b;
            if (pump_predict(on, &a) != PUMP_OK || Fan_predict(on, &b) != FAN_OK) return 1;
            std::printf("%.1f %.1f %s", a, b, Fan_feature_names[3]);
        }""")
    sources = [file for folder in folders for file in folder.glob("c/*.c")]
    flags = ["-std=c++17", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["g++", *flags, main, "-x", "c++", *sources, "-o", tmp_path / "both"], check=True)
    assert subprocess.check_output([tmp_path / "both"], text=True) == "2.5 102.5 noisyvote_d"
    verilog = "".join(file.read_text() for file in folders[0].glob("rtl/*v"))
    assert all(name.startswith("pump_") for name in re.findall(r"^module (\w+)", verilog, re.MULTILINE))


@pytest.mark.parametrize("prefix", ["", "1st", "a-b", "a__b", "$(x)", "walk", "Tables", "x" * 33])
def test_a_prefix_that_makes_no_names_is_refused(prefix, tmp_path):
    with pytest.raises(noisyvote.InputError, match="prefix"):
        noisyvote.export(additive(), tmp_path, prefix=prefix)


@pytest.fixture(scope="module")
def on_plant(tmp_path_factory):
    data = {"table": TABLE.assign(y=SCORE), "target": "y", "task": "regression", "gaps": "keep"}
    given = trees(data=data, memory={"bits": 12, "protection": "secded"})
    folder = noisyvote.export(given, tmp_path_factory.mktemp("plant")).folder
    return folder, Built(folder).predict(raw(TABLE[:20]))[1].astype(np.float32)


def test_on_an_avr_the_tables_stay_in_flash_and_the_answers_are_the_same(on_plant, tmp_path):
    require("avr-gcc", "simavr")
    folder, due = on_plant
    rows = ",".join(map(str, raw(TABLE[:3]).view(np.uint32).ravel()))
    (main := tmp_path / "main.c").write_text(f"""
        #include <avr/io.h>
        #include <avr/sleep.h>
        #include <avr/interrupt.h>
        #include "noisyvote.h"
        static const union {{ uint32_t bits[15]; float features[3][5]; }} rows = {{{{{rows}}}}};
        static void put(char letter) {{ loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = letter; }}
        int main(void) {{
            UCSR0B = 1 << TXEN0;
            for (int row = 0; row < 3; row++) {{
                union {{ float value; uint32_t bits; }} result;
                noisyvote_predict(rows.features[row], &result.value);
                for (int at = 28; at >= 0; at -= 4) put('a' + (result.bits >> at & 15));
            }}
            put('\\n');
            cli();
            sleep_mode();
        }}""")
    flags = [
        "-mmcu=atmega328p",
        "-std=gnu99",
        "-Os",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fdata-sections",
        "-Wl,--gc-sections",
    ]
    sources = [file for file in folder.glob("c/*.c") if "name" not in file.name]
    subprocess.run(
        ["avr-gcc", *flags, f"-I{folder / 'c'}", main, *sources, "-o", program := tmp_path / "main.elf"], check=True
    )
    kinds = {
        line.split()[-1]: line.split()[-2].lower() for line in subprocess.getoutput(f"avr-nm {program}").splitlines()
    }
    assert [kinds[name] for name in ("intact", "noisyvote_keys", "noisyvote_inputs", "noisyvote_weights")] == ["t"] * 4
    ran = subprocess.run(
        ["simavr", "-m", "atmega328p", "-f", "16000000", program], capture_output=True, text=True, timeout=60
    )
    letters = due[:3].astype(">f4").tobytes().hex().translate(str.maketrans("0123456789abcdef", "abcdefghijklmnop"))
    assert letters in ran.stdout + ran.stderr


def predicted(folder, file):
    require("make", "cc")
    return subprocess.run(
        ["make", "-sC", folder, "predict", f"ROWS={file}", "CFLAGS=-O0"], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "text",
    [
        TABLE[:20].to_csv(index=False, header=False),
        "\ufeff" + TABLE[:20].iloc[:, ::-1].assign(note='a;"b",c').to_csv(lineterminator="\r\n", na_rep="NA"),
        "Pump 7, May\n\n" + TABLE[:20].rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",") + "\n\n",
        TABLE[:20].to_csv(index=False, sep="\t", na_rep="NaN"),
    ],
    ids=["bare", "reordered", "titled", "tabs"],
)
def test_make_predict_reads_a_table_as_people_save_it(on_plant, text, tmp_path):
    (file := tmp_path / "my rows.csv").write_bytes(text.encode())
    answers, statuses = np.loadtxt(predicted(on_plant[0], file).stdout.splitlines(), np.float32, delimiter=",").T
    assert (answers.tolist(), statuses.any()) == (on_plant[1].tolist(), False)


def test_make_predict_takes_true_and_false_for_1_and_0(on_plant, tmp_path):
    printed = []
    for cells in [True, False], [1, 0]:
        TABLE[:20].assign(flow=10 * cells).to_csv(file := tmp_path / "rows.csv", index=False)
        printed.append(predicted(on_plant[0], file).stdout.splitlines())
    assert len(printed[0]) == 20
    assert printed[0] == printed[1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLE[:3].drop(columns="strain").to_csv(index=False), "'strain'"),
        (TABLE[:3].assign(flow="12 l/s").to_csv(index=False), "line 2: '12 l/s' is not a number"),
        (TABLE[:3].to_csv(index=False) + "1,2\n", "line 5: it has more or fewer cells"),
    ],
)
def test_make_predict_names_what_it_cannot_read(on_plant, text, words, tmp_path):
    (file := tmp_path / "rows.csv").write_text(text)
    made = predicted(on_plant[0], file)
    assert (made.returncode != 0, words in made.stderr) == (True, True)
