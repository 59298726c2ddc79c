from askance.cli import app

app(prog_name="askance")
