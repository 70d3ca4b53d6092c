"""Runs in a separate process, because the storage clients read their endpoints at import."""

import os
import sys


def reject_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        raise ValueError(f"a test tried to reach {host}")


def configure_process(environment):
    assert not {"gcsfs", "huggingface_hub", "fsspec"} & sys.modules.keys()
    os.environ.update(environment)
    sys.addaudithook(reject_other_hosts)


def read_texts(path):
    import tokenmill

    data = tokenmill.Dataset(path)
    assert data.verify() == []
    tokenizer = data.tokenizer()
    return [tokenizer.decode(row["text"]) for row in data]


def prepare_texts(source, output, tokenizer):
    import tokenmill

    recipe = {
        "sources": {"input": {"paths": [source]}},
        "fields": {"text": {"type": "text", "tokenizer": tokenizer}},
        "output": {"path": output},
    }
    tokenmill.prepare(recipe)
    return read_texts(output)
