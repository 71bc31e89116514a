"""django-stubs' plugin, made safe: loading the settings would otherwise create a data folder."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from mypy_django_plugin.main import plugin

__all__ = ["plugin"]

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT), str(ROOT / "sdk" / "python")]

for name in list(os.environ):
    if name.startswith(("CHECKPOINT_", "DATABASE_URL", "REDIS_URL")):
        del os.environ[name]
with tempfile.TemporaryDirectory() as folder:
    os.environ["CHECKPOINT_DATA_DIR"] = folder
    search_path = sys.path.copy()
    importlib.import_module("checkpoint_site.settings")
    # Celery puts the working folder first, and mypy insists on finding its own entry there.
    sys.path[:] = search_path
