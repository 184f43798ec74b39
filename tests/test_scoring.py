"""`score`: a query for each row, sequence or sentence of a file."""

import csv
import gzip
import io
import itertools
import math
import os
import random
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import ExitStack

import pytest
from support import ROOT

import pmdsl
from pmdsl.data import stream
from pmdsl.scoring import cells, score

LAWN = ROOT / "models" / "bayes" / "sprinkler.pm"
NAMES = ["Cloudy", "Sprinkler", "Rain", "Wet"]
UMBRELLA = """hmm Umbrella {
  P(Rain[0]) = 0.5
  P(Rain' | Rain) { true: 0.7; false: 0.3 }
  P(Umbrella | Rain) { true: 0.9; false: 0.2 }
}"""
HEIGHT = "bayes People { P(Tall) = 0.5\n Height ~ if Tall then normal(2, 1) else normal(1, 1) }"


def joint(cloudy, sprinkler, rain, wet):
    chances = [0.5, 0.1 if cloudy else 0.5, 0.8 if cloudy else 0.2, [0, 0.9, 0.99][sprinkler + rain]]
    return math.prod(p if x else 1 - p for p, x in zip(chances, (cloudy, sprinkler, rain, wet), strict=True))


def chance(**known):
    worlds = (dict(zip(NAMES, x, strict=True)) for x in itertools.product((True, False), repeat=4))
    return sum(joint(*world.values()) for world in worlds if known.items() <= world.items())


def lawn_table(size, seed=0):
    choice = random.Random(seed)
    rows = ([str(n), *choice.choices(["true", "false", "", "FALSE"], [9, 9, 1, 1], k=4)] for n in range(size))
    return "id,Cloudy,Sprinkler,Rain,Wet\n" + "".join(",".join(row) + "\n" for row in rows)


@pytest.fixture
def scored(tmp_path):
    def scored(model, content, query, name="data.csv", out="out.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        model = pmdsl.loads(model) if isinstance(model, str) else pmdsl.load(model)
        scored.summary = score(model, tmp_path / name, query, tmp_path / out, **options)
        scored.data = (tmp_path / out).read_bytes()
        text = (gzip.decompress(scored.data) if out.endswith(".gz") else scored.data).decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text), delimiter=max(",;\t", key=text.split("\n")[0].count)))

    return scored


@pytest.mark.parametrize("size", [60, 1500], ids=["one by one", "in lanes"])
@pytest.mark.parametrize("query", ["P(Rain)", "logP(not Rain)", "logP()", "posterior(Rain)", "marginals()"])
def test_rows_agree_with_the_joint_distribution(scored, query, size):
    rows = scored(LAWN, lawn_table(size), query)
    assert [row["id"] for row in rows] == list(map(str, range(size)))
    for row in rows:
        known = {name: row[name] == "true" for name in NAMES if row[name] and name not in query}
        if not (total := chance(**known)):
            assert "impossible" in row["error"] and not any(list(row.values())[5:-1])
            continue
        rain = chance(**known | {"Rain": True}) / total if known.get("Rain", True) else 0
        heading, expected = {
            "P(Rain)": (query, rain),
            "logP(not Rain)": (query, math.log(1 - rain) if rain < 1 else -math.inf),
            "logP()": (query, math.log(total)),
            "posterior(Rain)": (f"{query}: true", rain),
            "marginals()": (f"{query}: Rain: true", rain),
        }[query]
        assert (float(row[heading].lstrip("'")), row["error"]) == (pytest.approx(expected, abs=1e-10), "")
    assert (scored.summary.rows, scored.summary.failed) == (size, sum(bool(row["error"]) for row in rows))


def test_any_query_and_the_files_names_can_be_used(scored):
    model = LAWN.read_text() + "\nlet cut = 0.5\nlet odds(p) = p / (1 - p)\nobserve Cloudy"
    table = "wet,Rain\ntrue,false\n0,true\n"
    rows = scored(model, table, "{odds: odds(P(Rain)), likely: Lawn.P(Rain) > cut}")
    assert [list(row.values())[3] for row in rows] == ["true", "false"]
    odds = chance(Cloudy=True, Wet=True, Rain=True) / chance(Cloudy=True, Wet=True, Rain=False)
    assert float(list(rows[0].values())[2]) == pytest.approx(odds)
    assert scored.summary.notes == [
        "evidence: `wet`",
        "not evidence, as the query names it: `Rain`",
        "standing evidence: Cloudy",
    ]
    best, _ = scored(LAWN, "Wet,Rain\ntrue,false\ntrue,\n", "mpe()")
    assert (best["mpe(): values: Sprinkler"], best["mpe(): values: Rain"]) == ("true", "")
    (row,) = scored(LAWN, "Wet\ntrue\n", "posterior(Rain, Cloudy)")
    expected = chance(Wet=True, Rain=True, Cloudy=False) / chance(Wet=True)
    assert float(row["posterior(Rain, Cloudy): Rain = true, Cloudy = false"]) == pytest.approx(expected)


def test_bad_rows_are_kept_and_counted(scored):
    rows = scored(LAWN, "id,Wet,Rain\n1,ture,true\n2,true\n\n3,true,true,x\n4,,\n5,ture,\n,,\n", "P(Cloudy)")
    assert [row["error"].partition(";")[0] for row in rows] == [
        "unknown value `ture` of `Wet`",
        "this row has 2 cells, and the header has 3",
        "this row has 4 cells, and the header has 3",
        "",
        "unknown value `ture` of `Wet`",
    ]
    assert (rows[2]["Rain"], rows[3]["P(Cloudy)"]) == ("true,x", "0.5")
    assert "5 rows: 4 with an error\n  2 rows, first at line 2: unknown value `ture`" in str(scored.summary)


def test_a_row_of_totals_is_pointed_out(scored):
    assert len(scored(HEIGHT, "name,height\nBo,1.5\nCy,2\nTotal,3.5\n", "P(Tall)")) == 3
    assert "looks like totals" in str(scored.summary)


@pytest.mark.parametrize("copies", [1, 400])
def test_formulas_stay_text_and_numbers_stay_numbers(scored, copies):
    notes = ["=1+1", "@SUM(A1)", "-2+3", " =A1", "+x", "-2.5", "-1e-3", "+4", "a=b", "é"]
    rows = scored(LAWN, "=head,Wet\n" + "".join(f"{note},true\n" for note in notes) * copies, "logP()")
    assert [row["'=head"] for row in rows] == ([f"'{note}" for note in notes[:5]] + notes[5:]) * copies
    assert float(rows[0]["logP()"]) == pytest.approx(math.log(chance(Wet=True)))


PEOPLE = "name,height\nZoë,1.25\nBo,\nCy,1002.5\n"
GERMAN = PEOPLE.replace(",", ";").replace(".", ",").replace("1002", "1.002")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.csv", "\ufeff" + PEOPLE.replace("\n", "\r\n")),
        ("data.csv", PEOPLE.replace("\n", "\r").strip()),
        ("data.csv", GERMAN.encode("cp1252")),
        ("data.csv", "People\n\n" + GERMAN + ";\n\n"),
        ("data.tsv", PEOPLE.replace(",", "\t").encode("utf-16")),
        ("data.csv.gz", gzip.compress(PEOPLE.encode())),
    ],
    ids=["bom and crlf", "cr", "european", "title", "utf-16", "gzip"],
)
def test_files_as_people_save_them(scored, name, content):
    rows = scored(HEIGHT, content, "P(Tall)", name)
    assert [row["name"] for row in rows] == ["Zoë", "Bo", "Cy"]
    assert [float(row["P(Tall)"].replace(",", ".")) for row in rows] == pytest.approx([1 / (1 + math.e**0.25), 0.5, 1])
    assert (b";0,5;" in scored.data) == (b";" in scored.data)


@pytest.mark.parametrize(("query", "size"), [("marginals()", 1500), ("P(Rain) using weighting(samples: 50)", 40)])
def test_the_output_does_not_depend_on_chunks(scored, monkeypatch, query, size):
    monkeypatch.setattr(cells, "_DIGITS", "%.17g")
    table = lawn_table(size).replace("\n7,", '\n"a ""b""\nc",').replace("\n20,", '\n\n5" pipe,')
    rows, whole, summary = scored(LAWN, table, query, chunk_size=10**6), scored.data, scored.summary
    assert (rows[7]["id"], rows[20]["id"], len(rows)) == ('a "b"\nc', '5" pipe', size)
    for chunk_size in (1, 777):
        scored(LAWN, table, query, chunk_size=chunk_size)
        assert (scored.data, scored.summary) == (whole, summary)


def test_each_row_has_its_own_seed(scored):
    rows = scored(LAWN, "Wet\n" + "true\n" * 20, "P(Rain) using weighting(samples: 2000)")
    found = [float(row["P(Rain)"]) for row in rows]
    assert len(set(found)) > 15 and found == pytest.approx([0.708] * 20, abs=0.06)
    assert rows[0]["note"].startswith("sampled ± 0.01")


def test_underflow_in_one_row_leaves_the_others_alone(scored):
    leaves = "".join(f"P(X{n} | A) {{ true: 1e-40; false: 2e-40 }}\n" for n in range(12))
    lines = [",".join(["true" if row == 70 else "false"] * 12) + "\n" for row in range(600)]
    table = ",".join(f"X{n}" for n in range(12)) + "\n" + "".join(lines)
    rows = scored(f"bayes Rare {{ P(A) = 0.5\n{leaves}}}", table, "P(A)")
    assert [float(row["P(A)"]) for row in rows] == pytest.approx([1 / 4097 if n == 70 else 0.5 for n in range(600)])


def test_sequences_in_a_column_in_lines_and_by_a_key(scored):
    expected = pytest.approx([math.log(0.3515), math.log(0.45)])
    rows = scored(UMBRELLA, "who,umbrella\na,true true\nb,false ?\nc,true maybe\n", "logP()")
    assert [float(row["logP()"]) for row in rows[:2]] == expected and "`maybe`" in rows[2]["error"]
    rows = scored(UMBRELLA, "true true\nfalse\n", "viterbi(Rain)", "data.txt")
    assert [row["viterbi(Rain): path"] for row in rows] == ["true true", "false"]
    table = "who,t,Rain,Umbrella\n" + "".join(
        f"a{n},1,false,true\na{n},2,false,true\nb{n},1,,false\n" for n in range(9)
    )
    rows, whole = scored(UMBRELLA, table, "filter(Rain)", by="who"), scored.data
    assert [float(row["filter(Rain): true"]) for row in rows] == pytest.approx([9 / 11, 621 / 703, 1 / 9] * 9)
    scored(UMBRELLA, table, "filter(Rain)", by="who", chunk_size=1)
    assert scored.data == whole
    assert "count up by 1" in scored(UMBRELLA, table + "c,1,,true\nc,3,,true\n", "logP()", by="who")[-1]["error"]
    for chunk_size in (1, 10**6):
        with pytest.raises(pmdsl.Error, match="`a0` are not together: more come at line 29"):
            scored(UMBRELLA, table + "a0,3,,true\n", "logP()", by="who", chunk_size=chunk_size)
    with pytest.raises(pmdsl.Error, match="--by"):
        scored(UMBRELLA, table, "logP()")


@pytest.mark.parametrize("chunk_size", [1, None])
def test_fasta_records_under_two_models(scored, chunk_size):
    chain = "markov {} {{ var Base: {{A, C}}\n Base[1] ~ {{A: {p}, C: 1 - {p}}}\n Base' ~ {{A: {p}, C: 1 - {p}}} }}\n"
    models, records = chain.format("Rich", p=0.8) + chain.format("Plain", p=0.5), ">one x\nAA\nc\n>two\n>three\nAN\n"
    rows = scored(models, records, "Rich.logP() - Plain.logP()", "data.fa", chunk_size=chunk_size)
    assert float(rows[0]["Rich.logP() - Plain.logP()"]) == pytest.approx(math.log(0.8 * 0.8 * 0.2 * 8))
    assert [(row["name"], row["error"][:17]) for row in rows] == [
        ("one x", ""),
        ("two", "this record has n"),
        ("three", "unknown value `N`"),
    ]
    assert sorted(scored.summary.lines.values()) == [4, 5]


def test_a_learned_network_takes_numbers_for_intervals_and_text_for_words(scored):
    model = 'bayes Ages { var Age: {"< 20", ">= 20"}\n Age ~ uniform\n P(Ill | Age) { "< 20": 0.1; ">= 20": 0.3 } }'
    rows = scored(model, "id;age\n" + "a;19,5\nb;1.000\nc;< 20\n" * 500, "P(Ill)")
    assert [row["P(Ill)"] for row in rows] == ["0,1", "0,3", "0,1"] * 500
    (row,) = scored(ROOT / "models" / "bayes" / "spam.pm", "Message\ntoday is secret\n", "P(Class = spam)")
    assert float(row["P(Class = spam)"]) == pytest.approx(0.4858, abs=1e-4)


def test_sentences(scored):
    grammar = 'pcfg G { S -> N V\n N -> "cats" [0.25] | "dogs" [0.75]\n V -> "run" }'
    rows = scored(grammar, "cats run\n\nrun cats\nmice run\n", "P()", "data.txt")
    assert [row["P()"] for row in rows] == ["0.25", "", "0", ""] and "mice" in rows[3]["error"]
    (row,) = scored(grammar, "a,b\ncats run,dogs run\n", "parse(b)", out="out.tsv.gz")
    assert (row["parse(b): tree"], row["parse(b): P"]) == ("(S (N dogs) (V run))", "0.75")
    model = 'let M = ngram("a b. a a.", order: 1) using laplace\nuse M'
    (row,) = scored(model, "id,review\n1,a b\n", "logP()")
    assert float(row["logP()"]) == pytest.approx(pmdsl.loads(model).logP("a b").value)


@pytest.mark.parametrize(
    ("content", "query", "options", "message"),
    [
        ("a,b\nx,y\n", "P(Rain)", {}, "no column of .* names a variable"),
        ("Wet,wet\ntrue,true\n", "P(Rain)", {}, "name one variable"),
        ("Wet\ntrue\n", "P(Rian)", {}, "did you mean `Rain`"),
        ("Wet\ntrue\n", "parameters()", {}, "the same for every row"),
        ("Wet\n", "P(Rain)", {}, "no rows"),
        ("Wet\ntrue\n", "P(Rain)", {"out": "data.csv"}, "the data being scored"),
        ("Wet\ntrue\n", "P(Rain)", {"out": "out.xlsx"}, "end its name in"),
        ("Wet,x\n" + "true,1\n" * 9000 + 'true,"open\n', "P(Rain)", {}, "data.csv:9002:1: error: a quote"),
        (gzip.compress(lawn_table(50_000).encode())[:-9], "P(Rain)", {"name": "data.csv.gz"}, "not a whole gzip"),
    ],
    ids=range(9),
)
def test_a_failure_leaves_the_old_output(scored, tmp_path, content, query, options, message):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(pmdsl.Error, match=message):
        scored(LAWN, content, query, **options)
    assert (tmp_path / "out.csv").read_text() == "old" and len(os.listdir(tmp_path)) == 2


def test_memory_does_not_grow_with_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "_BLOCK", 2**16)
    monkeypatch.setattr("pmdsl.core.limits.FILE_BYTES", 2**18)
    model, peaks = pmdsl.load(LAWN), []
    for size in (20_000, 20_000, 200_000):
        (tmp_path / "data.csv").write_text("Wet,Rain\n" + "true,true\n" * size)
        tracemalloc.start()
        assert score(model, tmp_path / "data.csv", "P(Cloudy)", tmp_path / "out.csv", chunk_size=2**15).rows == size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_the_command(cli, tmp_path):
    (tmp_path / "data.csv").write_text("Wett,Cloudy,Rain\n1,true,false\n2,maybe,\n")
    done = cli("score", LAWN, "--data", "data.csv", "-e", "P(Rain)")
    assert (done.returncode, done.stdout.splitlines()[:2]) == (
        0,
        ["Wett,Cloudy,Rain,P(Rain),error", "1,true,false,0.8,"],
    )
    assert "if it means `Wet`, rename it" in done.stderr and "2 rows: 1 with an error" in done.stderr
    (tmp_path / "data.csv").write_text("Cloudy\nmaybe\n")
    assert cli("score", LAWN, "--data", "data.csv", "-e", "P(Rain)").returncode == 2


def test_a_missing_extra_gives_the_install_command(scored, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(pmdsl.Error, match=r'pip install "pmdsl\[cluster\]"'):
        scored(LAWN, "Wet\ntrue\n", "P(Rain)", cluster="unused")


def test_a_malformed_address_is_refused(scored):
    with pytest.raises(pmdsl.Error, match="cannot reach a Dask scheduler"):
        scored(LAWN, "Wet\ntrue\n", "P(Rain)", cluster="nonsense://")


def test_jobs_give_the_same_bytes(scored):
    scored(LAWN, lawn_table(3000), "marginals()")
    alone = scored.data, scored.summary
    scored(LAWN, lawn_table(3000), "marginals()", jobs=2, chunk_size=5000)
    assert (scored.data, scored.summary) == alone


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_leaves_the_old_output(tmp_path):
    (tmp_path / "data.csv").write_text(lawn_table(200))
    (tmp_path / "out.csv").write_text("old")
    query = "P(Rain) using weighting(samples: 1000000)"
    words = ["score", LAWN, "--data", "data.csv", "-e", query, "-o", "out.csv", "--jobs", "2"]
    with subprocess.Popen([sys.executable, "-m", "pmdsl", *words], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while len(os.listdir(tmp_path)) < 3 and process.poll() is None:
            time.sleep(0.02)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[1].endswith(b"pmdsl: interrupted\n") and process.returncode == 130
    assert (tmp_path / "out.csv").read_text() == "old" and len(os.listdir(tmp_path)) == 2


def test_a_cluster_that_loses_a_worker_gives_the_same_bytes(scored, tmp_path):
    from distributed import Client, LocalCluster

    table, query = lawn_table(400), "P(Rain) using weighting(samples: 200)"
    scored(LAWN, table, query)
    with ExitStack() as stack:
        options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
        cluster = stack.enter_context(LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **options))
        address, workers, killed = cluster.scheduler_address, [], []
        for name in "ab":
            (folder := tmp_path / name).mkdir()
            words = [address, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
            words += ["--no-nanny", "--nthreads", "2", "--name", name, "--local-directory", folder]
            command = [sys.executable, "-m", "distributed.cli.dask_worker", *words]
            workers.append(stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)))
            stack.callback(workers[-1].kill)
        stack.enter_context(Client(address, set_as_default=False)).wait_for_workers(2, 60)

        def kill_midway(task, done):
            busy = [worker.name for worker in list(cluster.scheduler.workers.values()) if worker.processing]
            if busy and not killed and task.startswith("scoring") and int(task.split()[1]) > 100:
                killed.append(int(task.split()[1]))
                workers["ab".index(busy[0])].kill()

        model = pmdsl.load(LAWN, pmdsl.Context(timeout=120, progress=kill_midway))
        summary = score(model, tmp_path / "data.csv", query, tmp_path / "far.csv", cluster=address, chunk_size=200)
        assert killed[0] < 300 and len(cluster.scheduler.workers) == 1
    assert ((tmp_path / "far.csv").read_bytes(), summary) == (scored.data, scored.summary)


def rows_of(tmp_path, model, table, query, **options):
    (tmp_path / "rows.csv").write_text(table)
    score(pmdsl.loads(model), tmp_path / "rows.csv", query, tmp_path / "out.csv", **options)
    return list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines(), delimiter=";" if ";" in table else ","))


@pytest.mark.parametrize("query", ["sum(P(v) for v in [Rain])", "P(Rain) + 0 * P(Sprinkler)"])
def test_no_part_of_an_expression_sees_what_another_asks_about(tmp_path, query):
    [row] = rows_of(tmp_path, LAWN.read_text(), "Cloudy,Sprinkler,Rain\ntrue,?,false\n", query)
    assert float(row[query]) == pytest.approx(0.8)


def test_a_query_in_a_function_is_refused(tmp_path):
    with pytest.raises(pmdsl.Error, match="would not be given the row"):
        rows_of(
            tmp_path,
            "bayes M { let k = 1; P(A) = 0.5; P(B) = 0.5 }\nlet f(x) = P(A) * x\nlet N = M\nuse N",
            "B\ntrue\n",
            "f(1) + P(A)",
        )


def test_a_number_that_breaks_its_columns_style_is_an_error(tmp_path):
    rows = rows_of(tmp_path, HEIGHT, "Height;Other\n" + "2;1.5\n" * 8000 + "1,100;1.5\n80%;1.5\n", "P(Tall = true)")
    assert not rows[0]["error"] and "ambiguous" in rows[-2]["error"] and "`%`" in rows[-1]["error"]


def test_only_answers_by_step_go_down_the_rows(tmp_path):
    table = "id,step,Umbrella\na,1.0,true\na,2.0,true\nb,1.0,true\nb,3.0,true\n"
    first, second, third, _ = rows_of(tmp_path, UMBRELLA, table, "[logP(), P(Rain[1])]", by="id")
    assert first["[logP(), P(Rain[1])]"] == second["[logP(), P(Rain[1])]"] and "count up" in third["error"]


def test_the_output_cannot_replace_what_the_model_learned_from(cli, tmp_path):
    for name in ("old.csv", "new.csv"):
        (tmp_path / name).write_text("A,B\nx,u\ny,v\nx,u\n")
    (tmp_path / "m.pm").write_text('let M = learn_bayes(read("old.csv"))\nuse M')
    assert "that the model reads" in cli("score", "m.pm", "--data", "new.csv", "-e", "P(A)", "-o", "old.csv").stderr
