import json

import numpy as np
import pytest


@pytest.fixture(params=[".json", ".npz"])
def save(request, tmp_path):
    def with_keys(**keys):
        path = tmp_path / f"p{request.param}"
        path.write_text(json.dumps(keys)) if request.param == ".json" else np.savez(path, **keys)
        return path

    return with_keys
