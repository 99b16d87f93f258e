from importlib.metadata import EntryPoint

import pytest

from vidmod_core import PluginError
from vidmod_core.registry import Registry

TOY = EntryPoint("toy", "toy_plugin", "vidmod")


def test_shipped_plugins_all_load_through_entry_points():
    registry = Registry()
    assert not registry.broken
    kinds = {offer.kind for offer in registry.offers if offer.plugin != "toy"}
    assert kinds == {"decoder", "encoder", "aggregator", "index", "matcher"}


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_library", "no_such_library"),
        ("def vidmod_encoders(): return []", "expected @hookimpl"),
        ("@hookimpl\ndef vidmod_encodres(): return []", "vidmod_encodres"),
        ("@hookimpl\ndef vidmod_encoders(): return ['clip']", "lists of Component"),
        ("@hookimpl\ndef vidmod_encoders(): return 1 / 0", "ZeroDivisionError"),
        ("raise SystemExit", "SystemExit"),
        ("VIDMOD_API = 2", "written for version 2 of the hook API"),
        (
            "from vidmod_core import Component\n@hookimpl\n"
            "def vidmod_encoders(): return [Component(name='x', summary='', target='')]",
            'its encoder "x" needs `gives`',
        ),
    ],
)
def test_broken_plugin_is_named_and_spares_the_others(tmp_path, monkeypatch, source, reason):
    (tmp_path / f"{tmp_path.name}.py").write_text(f"from vidmod_core import hookimpl\n{source}\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry([EntryPoint("bad", tmp_path.name, "vidmod"), TOY])
    assert reason in registry.broken["bad"]
    assert registry.find("encoder", "thumbnail").name == "thumbnail"
    with pytest.raises(PluginError, match='Plugin "bad" is broken'):
        registry.find("encoder", "its-encoder")


def test_two_claims_to_one_name_name_both_plugins():
    registry = Registry([TOY, EntryPoint("rival", "toy_plugin", "vidmod")])
    with pytest.raises(PluginError, match='"rival" and "toy" both offer the encoder "thumbnail"'):
        registry.find("encoder", "thumbnail")
