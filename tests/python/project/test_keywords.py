"""Keyword arguments, which are passed to the extension module as one JSON object."""

import pytest
import tokenmill
from tokenmill import _core


@pytest.mark.parametrize(
    "call",
    [
        lambda keywords: _core.Loader([], None, keywords),
        lambda keywords: _core.TableFile("", keywords),
        lambda keywords: _core.RunOptions(keywords, object(), str, None, None),
        lambda keywords: _core.register_transform("name", print, keywords),
    ],
    ids=["Loader", "TableFile", "RunOptions", "register_transform"],
)
def test_unknown_keyword_is_rejected(call):
    with pytest.raises(tokenmill.UsageError, match="misspelled: unknown option"):
        call('{"misspelled": null}')
