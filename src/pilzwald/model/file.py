"""A forest to JSON and back. `format.py` says what a file may hold."""

import codecs
import dataclasses
import hashlib
import json
import os
from bisect import bisect_right
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError
from pilzwald.limits import MAX_MODEL_BYTES
from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Feature, Spelling
from pilzwald.model.forest import Cutoff, Forest, ScoreHistogram
from pilzwald.model.format import FORMAT_VERSION, BinsRecord, ModelRecord, StatisticsRecord, TableRecord, TreeRecord
from pilzwald.model.migration import migrated
from pilzwald.model.terms import Bins, Node, Statistics, TableTerm, Term, Tree, numbered


def to_json(forest: Forest) -> bytes:
    numbers = {bins: number for number, bins in enumerate(forest.all_bins)}
    document = {
        "format": "pilzwald",
        "version": FORMAT_VERSION,
        "checksum": "",
        "target": forest.target,
        "objective": msgspec.to_builtins(forest.objective),
        "origin": dataclasses.asdict(forest.origin),
        "columns": forest.columns,
        "settings": forest.settings,
        "summary": dataclasses.asdict(forest.summary),
        "scale": forest.scale,
        "intercepts": forest.intercepts,
        "features": [_feature_record(feature) for feature in forest.features],
        "bins": [_bins_record(bins, forest.features[bins.feature]) for bins in forest.all_bins],
        "terms": [_term_record(term, numbers) for term in forest.terms],
        "statistics": [_statistics_record(term.statistics) for term in forest.terms],
        "histograms": [dataclasses.asdict(spread) for spread in forest.histograms],
        "cutoff": forest.cutoff and dataclasses.asdict(forest.cutoff),
    }
    document["checksum"] = checksum(document)
    lines = ",\n".join(f'"{key}":{_compact(value)}' for key, value in document.items())
    text = f"{{\n{lines}\n}}\n".encode()
    if (size := max(len(text), sum(len(bins.of_code) for bins in forest.all_bins))) > MAX_MODEL_BYTES:
        raise PilzwaldError(
            f"The model takes {size:,} bytes, and the limit for a model file is {MAX_MODEL_BYTES:,}. "
            "Train it with a lower effort or n_trees, or without its column of most categories."
        )
    return text


def read_forest(path: str | os.PathLike[str]) -> Forest:
    try:
        with open(path, "rb") as stream:
            _check_size(os.fstat(stream.fileno()).st_size, str(path))
            return from_json(stream.read(MAX_MODEL_BYTES + 1), str(path))  # A pipe has no size.
    except OSError as error:
        raise PilzwaldError(f"Cannot read {path}: {error.strerror}.") from None


def from_json(text: bytes, origin: str) -> Forest:
    _check_size(len(text), origin)
    text = text.removeprefix(codecs.BOM_UTF8)
    try:
        document = _document(text, origin)
        due, is_old = checksum(document), document.get("version") != FORMAT_VERSION
        text = msgspec.json.encode(migrated(document, origin)) if is_old else text
        del document  # It is read twice, so that a large file is in memory in one form at a time.
        record = msgspec.json.decode(text, type=ModelRecord)
    except msgspec.ValidationError as error:
        # The message may quote the file.
        raise PilzwaldError(f"{origin} is damaged: {ascii(str(error))[1:-1]:.200}.") from None
    except (msgspec.DecodeError, UnicodeError):
        raise PilzwaldError(f"{origin} is not a model file, or is cut short: it is not whole JSON.") from None
    except RecursionError:
        raise PilzwaldError(f"{origin} is not a model file: its JSON is nested too deeply.") from None
    if record.checksum != due:
        raise PilzwaldError(f"{origin} was edited or damaged after it was saved: its checksum is wrong.")
    forest = _forest(record)
    if is_old:
        return forest.described_by(forest.summary)
    if forest.summary.fingerprint == forest.fingerprint:
        return forest
    # Someone has changed the points, and made the checksum fit. What was measured is of another model.
    summary = dataclasses.replace(forest.summary, quality=None, holdout=None, backtest=None, cap=None, contradicted={})
    return dataclasses.replace(forest, summary=summary, histograms=())


def _check_size(size: int, origin: str) -> None:
    if size > MAX_MODEL_BYTES:
        raise PilzwaldError(f"{origin} is not a model file: it is larger than the limit of {MAX_MODEL_BYTES:,} bytes.")


def _document(text: bytes, origin: str) -> dict[str, Any]:
    document = msgspec.json.decode(text)
    if not isinstance(document, dict) or document.get("format") != "pilzwald":
        raise PilzwaldError(f"{origin} is not a pilzwald model file.")
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise PilzwaldError(
            f"{origin} has model format {version}, from a newer pilzwald. This one reads up to "
            f"format {FORMAT_VERSION}; upgrade it."
        )
    return document


def checksum(document: dict[str, Any]) -> str:
    """Of the content, so that other indentation, key order or line ends do no harm."""
    return hashlib.sha256(_compact(document | {"checksum": ""}, sort_keys=True).encode()).hexdigest()


def _compact(value: Any, sort_keys: bool = False) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=sort_keys)


def _feature_record(feature: Feature) -> dict[str, Any]:
    values = {"categories": feature.categories} if feature.kind.categorical else {"cuts": feature.cuts}
    spelling = {} if feature.spelling == Spelling() else {"spelling": dataclasses.asdict(feature.spelling)}
    return {"name": feature.name, "kind": feature.kind, **values, "counts": feature.counts, **spelling}


def _bins_record(bins: Bins, feature: Feature) -> dict[str, Any]:
    record = {"feature": bins.feature, "size": bins.size, "missing": bins.of_code[MISSING]}
    if not feature.kind.categorical:
        return record | {"cuts": [feature.cuts[index] for index in bins.cut_numbers()]}
    other, named = bins.of_code[OTHER], bins.array()[FIRST_CATEGORY:]
    groups = [[] if bin_ == other else np.flatnonzero(named == bin_).tolist() for bin_ in range(bins.size)]
    return record | {"other": other, "groups": groups}


def _term_record(term: Term, numbers: dict[Bins, int]) -> dict[str, Any]:
    points = np.atleast_2d(term.points).tolist()
    if isinstance(term, TableTerm):
        own = {"bins": [numbers[bins] for bins in term.bins], "has_residual": term.has_residual}
        return {"type": "table", "output": term.output, **own, "points": points}
    nodes = [
        {
            "bins": [numbers[bins] for bins in node.bins],
            "cells": node.branch_of_cell.tolist(),
            "children": node.children.tolist(),
            **({} if node.branch_names == numbered(len(node.children)) else {"names": node.branch_names}),
        }
        for node in term.nodes
    ]
    return {"type": "tree", "output": term.output, "nodes": nodes, "points": points}


def _statistics_record(statistics: Statistics) -> dict[str, Any]:
    return {"weights": _short(statistics.weights), "sums": list(map(_short, np.atleast_2d(statistics.sums)))}


def _short(counts: Array) -> list[float]:
    return [int(count) if count.is_integer() else count for count in counts.tolist()]


def _forest(record: ModelRecord) -> Forest:
    features = tuple(
        Feature(item.name, item.kind, tuple(item.cuts), tuple(item.categories), tuple(item.counts), item.spelling)
        for item in record.features
    )
    all_bins = [_bins(item, features[item.feature]) for item in record.bins]
    return Forest(
        target=record.target,
        objective=record.objective,
        columns=tuple(record.columns),
        features=features,
        terms=tuple(_term(*pair, all_bins) for pair in zip(record.terms, record.statistics, strict=True)),
        intercepts=tuple(record.intercepts),
        scale=record.scale,
        settings=record.settings,
        summary=record.summary,
        histograms=tuple(ScoreHistogram(tuple(item.edges), tuple(item.counts)) for item in record.histograms),
        cutoff=Cutoff(*msgspec.structs.astuple(record.cutoff)) if record.cutoff else None,
        origin=record.origin,
    )


def _bins(record: BinsRecord, feature: Feature) -> Bins:
    if feature.kind.categorical:
        of_code = np.full(feature.n_codes, record.other, np.uint8)
        for bin_, group in enumerate(record.groups):
            of_code[FIRST_CATEGORY:][group] = bin_
        values = of_code[1:].tobytes()
    else:
        ends = [0, *(bisect_right(feature.cuts, cut) for cut in record.cuts), len(feature.cuts) + 1]
        values = b"".join(bytes([bin_]) * (stop - start) for bin_, (start, stop) in enumerate(pairwise(ends)))
    return Bins(record.feature, record.size, bytes([record.missing]) + values)


def _term(record: TableRecord | TreeRecord, counted: StatisticsRecord, all_bins: list[Bins]) -> Term:
    own = slice(None) if record.output is None else 0
    points, statistics = (
        np.array(record.points[own], np.int32),
        Statistics(np.array(counted.weights), np.array(counted.sums[own])),
    )
    if isinstance(record, TableRecord):
        bins = tuple(all_bins[index] for index in record.bins)
        return TableTerm(record.output, bins, points, statistics, record.has_residual)
    nodes = tuple(
        Node(
            tuple(all_bins[index] for index in node.bins),
            np.array(node.cells, np.int32),
            np.array(node.children, np.int32),
            tuple(node.names) or numbered(len(node.children)),
        )
        for node in record.nodes
    )
    return Tree(record.output, nodes, points, statistics)
