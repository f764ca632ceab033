import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

import fivefold as ff

ODD = "<img src=x>\"'=1+1"


class Server(httpx.Client):
    def predict(self, name, rows):
        response = self.post(f"/models/{name}/predict", json={"rows": rows})
        assert response.status_code == 200, response.text
        return response.json()


@contextmanager
def running(folder, *arguments, **environment):
    """The installed command on a free port. It must stop cleanly, and never print a traceback."""
    line = [sys.executable, "-m", "fivefold", "serve", "--port", "0", "--store", folder, *arguments]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            address = re.search(r" at (http://\S+)/", said := process.stderr.readline())
            assert address, said + process.stderr.read()
            with Server(base_url=address[1], trust_env=False, timeout=60) as server:
                server.process, server.store, server.port = process, ff.Store(folder), int(address[1].split(":")[2])
                yield server
        finally:
            process.terminate()
            said = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in said, said


@pytest.fixture(scope="session")
def serve():
    return running


@pytest.fixture(scope="session")
def server(tmp_path_factory, models, customers):
    """`watched` is for the one test that counts its traffic."""
    store = ff.Store(tmp_path_factory.mktemp("served"))
    for name, model in {**models, "watched": models["churn"]}.items():
        store.promote(store.add(model, name))
    odd = customers(300).select("age", "churn", **{ODD: "plan"}).cast({ODD: str})
    odd = odd.with_columns(odd[ODD].replace("plus", ODD), odd["churn"].replace("left", "=2%</script>"))
    store.add(ff.train(odd, "churn", trials=1, models="logistic", folds=2), "客户")
    with running(store.path) as started:
        started.odd = ODD
        yield started
