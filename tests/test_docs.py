"""The manual's examples work as written."""

import re
import runpy
from pathlib import Path

import pytest

import askance

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text("\n".join(blocks("docs/python.md", "python")))
    names = runpy.run_path("page.py")
    mass = names["result"].parameters["log10_mej"]
    assert mass["lower"] < -1.5 < mass["upper"] < mass["lower"] + 0.3
    assert set(names["figures"]) == {"light_curves", "residuals", "errors", "corner", "budget"}
    assert Path("corner.pdf").exists() and Path("report.html").exists()


@pytest.mark.parametrize("page", ["README.md", "docs/run-file.md", "docs/models.md"])
def test_run_files(page, tmp_path):
    rows = [
        f"5798{day} {band} 18.5 0.1\n" for day in (3, 5) for band in ("ps1::g", "ps1::r", "2massks")
    ]
    (tmp_path / "photometry.dat").write_text("".join(rows))
    (tmp_path / "fading.py").write_text(blocks("docs/models.md", "python")[0])
    (tmp_path / "run.yaml").write_text(blocks(page, "yaml")[-1 if "models" in page else 0])
    problem = askance.load_run(tmp_path / "run.yaml")
    middle = {name: (x.minimum + x.maximum) / 2 for name, x in problem.priors.sampled.items()}
    assert -1e4 < problem.log_likelihood(middle) < 10


def test_the_pages_on_gravitational_waves(tmp_path):
    names = {}
    for page in ("docs/waveforms.md", "docs/strain-fits.md"):
        (script := tmp_path / "page.py").write_text(blocks(page, "python")[0])
        names |= runpy.run_path(str(script))
    assert 0.95 < names["final_mass"] < 1 and abs(names["strain"]["plus"]).max() > 1e-24
    # With no data the ratio is minus half the squared loudness, less what the errors explain.
    snr = names["problem"].complete(names["point"])["network_optimal_snr"]
    assert -(snr**2) / 2 < names["value"] < -(snr**2) / 4


def test_the_page_on_photometry(tmp_path):
    (script := tmp_path / "page.py").write_text(blocks("docs/photometry.md", "python")[0])
    data = runpy.run_path(str(script))["data"]
    assert data.band.tolist() == ["radio-3GHz", "ps1::g", "ps1::g"]
    assert data.flux_ujy[0] == pytest.approx(18.7) and data.is_limit[2]


def test_the_tests_that_the_manual_names_exist():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/faults.md").read_text()))
    code = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    assert named and named <= set(re.findall(r"^def (test_\w+)", code, re.MULTILINE))


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            assert path.is_file(), (page.name, target)
            text = path.read_text() if anchor else ""
            headings = [x.lower().replace(" ", "-") for x in re.findall(r"^#+ (.*)", text, re.M)]
            assert not anchor or anchor in headings, (page.name, target, anchor)
