import pytest


@pytest.fixture
def put(tmp_path):
    """The path of a file under the test's folder, with its folders made and any content written."""

    def put(name, content=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return put
