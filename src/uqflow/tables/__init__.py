"""Users' own data: read a file, understand its columns, and encode them for a network."""

from uqflow.recipe import Task
from uqflow.tables.describe import describe
from uqflow.tables.encoder import Encoder
from uqflow.tables.matching import parse_features
from uqflow.tables.read import read_table
from uqflow.tables.schema import Column, Schema
from uqflow.tables.table import Table
from uqflow.tables.understand import Understood, understand

__all__ = [
    "Column",
    "Encoder",
    "Schema",
    "Table",
    "Task",
    "Understood",
    "describe",
    "parse_features",
    "read_table",
    "understand",
]
