"""Events by name from the Gravitational Wave Open Science Center. Nothing else uses a network."""

import http.client
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from askance.errors import InputError, located
from askance.gw.data.detectors import DETECTORS, known_detectors
from askance.gw.data.strain import Strain
from askance.gw.data.strain_file import read_strain

HOST = "https://gwosc.org"
HOST_VARIABLE = "GWOSC_SERVER_URL"  # the gwosc package's own
_INSTEAD = "or download the files yourself and list them under `strain.files`."


def fetch_event(
    name: str,
    detectors: Iterable[str] | None = None,
    *,
    seconds: float = 160.0,
    sample_rate: int = 4096,
    host: str | None = None,
    cache: bool = True,
) -> tuple[dict[str, Strain], float]:
    """Each detector's strain for up to `seconds` on either side of an event, and its GPS time.

    The files are kept in astropy's download cache unless `cache` is false.
    """
    from gwosc.api.v2 import fetch_event_version
    from gwosc.locate import get_event_urls
    from tenacity import RetryError

    host = (host or os.environ.get(HOST_VARIABLE) or HOST).rstrip("/")
    with located("strain.detectors"):
        wanted = None if detectors is None else known_detectors(detectors)
    with located("strain.event"):
        if not re.fullmatch(r"\w[\w-]*", str(name)):
            raise InputError(f"{name!r} is not an event's name, such as GW150914 or GW150914-v3.")
        if sample_rate not in (4096, 16384):
            raise InputError("open data come at a sample rate of 4096 or 16384 Hz.")
        try:
            event = fetch_event_version(name, host=host)
            gps = float(event["gps"])
            observing = [detector for detector in DETECTORS if detector in event["detectors"]]
            if absent := set(wanted or observing or DETECTORS) - set(observing):
                raise InputError(
                    f"{name} has no data from {', '.join(sorted(absent))}. "
                    f"Its detectors are: {', '.join(event['detectors']) or 'none'}."
                )
            strain = {}
            for detector in wanted or observing:
                urls = get_event_urls(name, detector=detector, sample_rate=sample_rate, host=host)
                with located(detector):
                    strain[detector] = _download(urls, detector, gps, seconds, cache)
        except InputError:
            raise
        except (OSError, RetryError, http.client.HTTPException) as error:
            if getattr(getattr(error, "response", None), "status_code", None) == 404:
                raise InputError(
                    f"{host} knows no event {name!r}. Give its full name as in the catalogue, "
                    f"such as GW150914 or GW190521_074359, {_INSTEAD}"
                ) from None
            raise InputError(
                f"could not get {name} from {host} ({type(error).__name__}). Check the network "
                f"and try again, {_INSTEAD}"
            ) from None
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{host} did not answer as the open-data service does ({error!r}). "
                f"Check {HOST_VARIABLE}, {_INSTEAD}"
            ) from None
    return strain, gps


def _download(urls: list[str], detector: str, gps: float, seconds: float, cache: bool) -> Strain:
    """From the shortest file that holds the times wanted, or else the one that holds most."""
    from astropy.utils.data import clear_download_cache, download_file

    choices = []
    for url in urls:
        if match := re.fullmatch(r"https?://.*-(\d+)-(\d+)\.(?:hdf5|h5|hdf)", url):
            start, length = int(match[1]), int(match[2])
            if start <= gps < start + length:
                held = min(gps - start, seconds) + min(start + length - gps, seconds)
                choices.append((-held, length, url))
    if not choices:
        raise InputError(f"the service lists no HDF5 file of this event. Leave it out, {_INSTEAD}")
    url = min(choices)[2]
    path = download_file(url, cache=cache, show_progress=False, timeout=60)
    try:
        strain = read_strain(path, detector, around=(gps - seconds, gps + seconds))
    except InputError as error:
        if cache:
            clear_download_cache(url)
        raise InputError(str(error).replace(path, url)) from None
    finally:
        if not cache:
            Path(path).unlink()
    return replace(strain, source=url)
