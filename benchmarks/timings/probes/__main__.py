import json
import sys
from importlib import import_module

module, _, function = sys.argv[1].rpartition(".")
getattr(import_module(f"timings.probes.{module}"), function)(**json.loads(sys.argv[2]))
