"""Past one machine, on Dask: trials as tasks, learners on shards of rows, and tables in parts."""

from importlib.util import find_spec

from fivefold.core.errors import InputError

if not find_spec("distributed"):
    raise InputError('this needs the dask extra; in a clone of fivefold: pip install ".[dask]"')
