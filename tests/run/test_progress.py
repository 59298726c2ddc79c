import sys

from askance.run.progress import progress_reports


def test_a_notebook_without_widgets_gets_lines(monkeypatch, capsys, recwarn):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    monkeypatch.setenv("FORCE_COLOR", "1")  # as a kernel does
    with progress_reports(True) as report:
        for done in (0, 0.1, 1):
            report("Sampling", done)
    assert capsys.readouterr().err == "Sampling: 0%\nSampling: 100%\n" and not recwarn
