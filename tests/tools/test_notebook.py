"""A notebook, run in a real kernel."""

import base64
import json
import re
import sys

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from support import BURGLARY, ROOT, last

import pmdsl

CELLS = {
    "load": "%load_ext pmdsl\nimport numpy as np, pmdsl\nprior, sun, Rain = 0.2, [1, 2], 7",
    "model": "%%pm\nlet k = 3\nbayes Lawn {\n  var Sky: sun, `<b>$x$`\n  P(Sky) = [0.5, 0.5]\n  P(Rain | Sky) { sun: prior; _: 0.6 }\n}\nP(Sky | Rain)",
    "python": "print(Lawn.P('Rain').value, k, _.to_pandas()['sun'])",
    "changed": "k, prior = 4, 0.4",
    "again": "%%pm\nk + 1\nprior\nsweep(P(Rain), prior: between(0, 1))",
    "line": "answer = %pm {a: P(Rain), k: 1/3}\nprint(answer.value)",
    "explain": "%%pm\nexplain P(Rain) using rational",
    "loaded": f"net = pmdsl.load({str(BURGLARY)!r})\nseen = np.array([0.5, 1.5, 2.0])\nnet",
    "borrowed": "%%pm\nnet.P(Alarm)\nhmm H { X[1] ~ normal(0, 1); X' ~ normal(X, 1); Y ~ normal(X, 1) }\nfilter(X | Y = seen)",
    "listed": "%%pm prior\n[prior, sun]",
    "tree": '%%pm\npcfg G { S -> "a" S | "b" }\nparse("a b")\ncnf(A <=> B)',
    "digraph": "net.diagram()",
    "error": "%%pm\nlet np = 1\nLawn.P(Rain)\nLawn.P(Rian)",
    "after": "print(np.__name__, Lawn.P('Rain').value)",
    "assert": "%%pm\nassert Lawn.P(Rain) = 0",
}
MANUAL = re.findall(r"```ipython\n(.*?)```", (ROOT / "docs" / "notebooks.md").read_text("utf-8"), re.DOTALL)
CELLS = {f"manual {place}": cell for place, cell in enumerate(MANUAL)} | CELLS


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jupyter")
    (spec := folder / "kernels" / "here").mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (spec / "kernel.json").write_text(json.dumps({"argv": argv, "language": "python", "display_name": "here"}))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text) for text in CELLS.values()])
    with pytest.MonkeyPatch.context() as patch:
        for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
            patch.setenv(name, str(folder))
        # With nothing on the path, no system Graphviz can stand in.
        patch.setenv("PATH", str(folder))
        client = NotebookClient(notebook, kernel_name="here", timeout=120, allow_errors=True)
        with client.setup_kernel():
            for place, cell in enumerate(notebook.cells):
                client.execute_cell(cell, place, store_history=True)
            yield client


@pytest.fixture(scope="module")
def outputs(client):
    return {name: cell.outputs for name, cell in zip(CELLS, client.nb.cells, strict=True)}


def html(output):
    return output.data["text/html"]


def picture(output):
    return base64.b64decode(re.search(r'base64,([^"]*)"', html(output))[1]).decode()


def test_only_the_bad_cells_fail(outputs):
    assert [name for name, own in outputs.items() if any(x.output_type == "error" for x in own)] == ["error", "assert"]


def test_a_model_shows_as_its_diagram_and_a_distribution_as_bars(outputs):
    model, answer = outputs["model"]
    assert ">Rain<" in picture(model) and ">Alarm<" in picture(outputs["loaded"][0])
    assert "width:25.0%" in html(answer) and "width:75.0%" in html(answer)
    assert "&lt;b&gt;$x$" in html(answer) and "mathjax_ignore" in html(answer)
    assert ">Alarm<" in outputs["digraph"][0].data["image/svg+xml"]


def test_names_are_shared_both_ways_and_python_displaces_no_label(outputs):
    assert [float(x) for x in outputs["python"][0].text.split()] == pytest.approx([0.4, 3, 0.25])
    assert [output.data["text/plain"] for output in outputs["again"][:2]] == ["k + 1 = 5", "prior = 2/5 = 0.4"]
    assert outputs["line"][0].text == f"{ {'a': 0.4, 'k': 1 / 3} }\n"
    assert outputs["listed"][0].data["text/plain"] == "[prior, sun] = [0.4, sun]"
    assert outputs["borrowed"][0].data["text/plain"] == "net.P(Alarm) = 0.00251644"


def test_plots_trees_and_formulas(outputs):
    assert ">prior<" in picture(outputs["again"][2]) and "mean ± 2 sd" in picture(outputs["borrowed"][2])
    assert ">S<" in picture(outputs["tree"][1]) and "¬A ∨ B" in html(outputs["tree"][2])
    assert "<mfrac><mn>2</mn><mn>5</mn></mfrac>" in html(outputs["explain"][0]) and "<details>" in html(
        outputs["explain"][0]
    )


def test_an_error_has_its_place_and_no_traceback_and_loses_nothing(outputs):
    answer, error = outputs["error"]
    assert answer.data["text/plain"] == "Lawn.P(Rain) = 0.4"
    assert error.traceback[0] == "<cell>:3:8: error: unknown name `Rian`" and len(error.traceback) == 4
    assert outputs["after"][0].text == "numpy 0.4\n"


def test_tab_completes_in_a_cell(client):
    code = "%%pm\nLawn.P(Rain | Sky = s"
    reply = client.wait_for_reply(client.kc.complete(code, len(code)))["content"]
    assert reply["matches"] == ["sun"] and reply["cursor_start"] == len(code) - 1


def test_answers_as_numpy_and_pandas():
    net = pmdsl.load(ROOT / "models" / "bayes" / "car.pm")
    assert np.asarray(net.P("Age")).tolist() == [0.3, 0.5, 0.2]
    assert net.P("Age").to_pandas().to_dict() == {"new": 0.3, "used": 0.5, "very old": 0.2}
    assert net.marginals().to_pandas()["Age", "used"] == pytest.approx(0.5)
    assert net.P("Age = new").to_numpy() == 0.3
    joint = net.posterior("Age", "Stalls").to_pandas()
    assert list(joint.columns) == ["Age", "Stalls", "P"] and joint.groupby("Age").P.sum()["new"] == pytest.approx(0.3)
    batch = net.marginals(given={"Stalls": [True, False]})
    assert batch.to_pandas()["Stalls = true"].tolist() == [1, 0] and batch.to_numpy().dtype == float
    assert last("[{a: 1, b: x}, {a: 2, b: y}]").to_pandas().to_dict("list") == {"a": [1, 2], "b": ["x", "y"]}
    assert np.array_equal(last("[[1, 1/2], [?, 2]]").to_numpy(), [[1, 0.5], [np.nan, 2]], equal_nan=True)
    with pytest.raises(pmdsl.Error, match="differ in size"):
        net.marginals().to_numpy()
    with pytest.raises(pmdsl.Error, match="one value"):
        net.P("Stalls").to_pandas()


def test_the_manual_runs(outputs):
    shown = [output for place in range(len(MANUAL)) for output in outputs[f"manual {place}"]]
    assert "error" not in [output.output_type for output in shown]
    assert "0.692308" in shown[-1].data["text/plain"]
