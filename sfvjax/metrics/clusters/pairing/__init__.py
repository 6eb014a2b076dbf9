"""Read a key and a response, whatever their formats, and match their documents and items."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from sfvjax._util.checks import check_choice
from sfvjax._util.wording import listed
from sfvjax.errors import InputError, SettingError
from sfvjax.io.clusters.clustering import Clustering
from sfvjax.io.clusters.layout import ClusterLayout
from sfvjax.io.clusters.plain import read_clustering
from sfvjax.io.formats import CORPUS_FORMATS, format_of
from sfvjax.io.paths import expand
from sfvjax.metrics.clusters.pairing import conll, conllu, plain, xml
from sfvjax.metrics.clusters.pairing.noise import with_noise_alone
from sfvjax.metrics.clusters.pairing.pair import Pair, no_mentions

__all__ = ["Pair", "check_two_fields", "read_pair", "read_side", "restricted"]


def read_pair(
    key: Any,
    response: Any,
    layout: ClusterLayout | None = None,
    *,
    match: str = "exact",
    zeros: str = "dependency",
    singletons: bool = True,
    overlapping: bool = False,
) -> tuple[str, Pair]:
    """The key's format, and the pair.

    Args:
        match, zeros, singletons: As for `conllu.read_pair`, and only for that format.
        overlapping: Whether a span of the plain forms may be in several clusters.
    """
    layout = layout or ClusterLayout()
    (form, key), (other, response) = _detected(key), _detected(response)
    key_name, response_name = (side[0] if _names_files(side) else "in memory" for side in (key, response))
    is_mixed = {form, other} == {"conll", "plain"}
    if form != other and not is_mixed:
        raise InputError(
            f"The key ({key_name}) is {form} but the response ({response_name}) is {other}. Give both in one format."
        )
    if match not in ("exact", "head") or (match == "head" and form != "conllu"):
        raise SettingError(f"match is {match!r}. Give 'exact' or, for CoNLL-U files, 'head'.")
    check_choice("zeros", zeros, ("dependency", "position"))

    if zeros != "dependency" and form != "conllu":
        raise SettingError(f"{layout.setting('zeros')} applies only to CoNLL-U files. Leave it out.")

    if "plain" in (form, other):
        ours = conll.as_clustering(key) if form == "conll" else read_clustering(key, "key", layout, is_mixed)
        if ours.rows.is_empty():
            raise no_mentions(key_name)
        if other == "conll":
            theirs = conll.as_clustering(response)
        else:
            theirs = read_clustering(response, "response", layout, is_mixed)
        if ours.has_token_map and theirs.has_token_map:  # The two may have been cut into different subtokens.
            ours = read_clustering(key, "key", layout, in_tokens=True)
            theirs = read_clustering(response, "response", layout, in_tokens=True)
        layout.check_used([replace(ours, settings=ours.settings - {"columns.score"}), theirs])  # A key has no scores.
        if key is response or ours.files & theirs.files:
            check_two_fields(ours, theirs, layout)
        return form, restricted(plain.paired(ours, theirs, layout, overlapping), layout)

    layout.check_used()
    if form == "conllu":
        pair = conllu.read_pair(key, response, match, zeros, singletons)
    else:
        pair = {"apf": xml.read_apf_pair, "weps": xml.read_weps_pair, "conll": conll.read_pair}[form](key, response)
        if pair.key.is_empty():
            raise no_mentions(key_name)
    pair = Pair(with_noise_alone(pair.key, layout), with_noise_alone(pair.response, layout))
    return form, restricted(pair, layout)


def check_two_fields(key: Clustering, response: Clustering, layout: ClusterLayout) -> None:
    """One input for both sides is meant to give two clusterings, unless it has no other or the user names both."""
    if key.field == response.field and response.other_fields and len(layout.fields) < 2:
        raise InputError(
            f"The key and the response are both the field {key.field!r} of the same input, which also has "
            f"{listed(response.other_fields)}. Name the true clusters in {layout.setting('key_field')}, and the "
            f"predicted ones in {layout.setting('response_field')}."
        )


def restricted(pair: Pair, layout: ClusterLayout) -> Pair:
    """With a partial key, the response is cut down to its items."""
    if not layout.partial_key:
        return pair
    return replace(pair, response=pair.response.join(pair.key, on=["document", "item"], how="semi"))


def read_side(source: Any, side: str, layout: ClusterLayout) -> Clustering:
    """A "key" or a "response" of any format by itself, with items whose names hold in every file of that corpus."""
    form, source = _detected(source)
    if form == "plain":
        return read_clustering(source, side, layout, in_tokens=True)
    readers = {"conll": conll.as_clustering, "conllu": conllu.as_clustering, "apf": xml.apf_side, "weps": xml.weps_side}
    return readers[form](source)


def _names_files(source: Any) -> bool:
    """A list of strings is a list of labels, unless its first names a file."""
    if isinstance(source, list | tuple) and source:
        return isinstance(source[0], os.PathLike) or (isinstance(source[0], str) and os.path.isfile(source[0]))
    return isinstance(source, str | os.PathLike)


def _detected(source: Any) -> tuple[str, Any]:
    if not _names_files(source):
        return "plain", source
    files = expand(source)
    forms: dict[str, Path] = {}
    for file in files:
        form = format_of(file)
        forms[form if form in CORPUS_FORMATS else "plain"] = file
    if len(forms) > 1:
        found = ", ".join(f"{file} is {form}" for form, file in forms.items())
        raise InputError(f"The files are in several formats: {found}. Name only one kind, as with a glob.")
    return next(iter(forms)), files
