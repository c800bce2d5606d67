"""The types of settings. Each says what JSON may hold, and what the value is in C and in Python."""

import json
from dataclasses import dataclass, replace
from typing import Any

Schema = dict[str, Any]

DEFINITIONS: dict[str, Schema] = {}  # the JSON Schema's `$defs`


@dataclass(frozen=True)
class Type:
    schema: Schema
    python: str = "Any"  # the annotation, in terms of feedline/_settings.py
    convert: str = "{}"  # the expression that spells a Python argument as a pipeline does
    c: str = "json"  # a reader in common/pipeline/setting_values.h, or "enum NAME"
    path: str = ""  # "path" or "pattern", if its texts are those
    choices: tuple[Any, ...] = ()  # the values that stand for themselves

    def named(self, name: str) -> "Type":
        """The same, spelt once in the JSON Schema."""
        assert name not in DEFINITIONS, f"two types are called {name}"
        DEFINITIONS[name] = self.schema
        return replace(self, schema={"$ref": f"#/$defs/{name}"})

    def in_python(self, annotation: str, convert: str = "{}") -> "Type":
        return replace(self, python=annotation, convert=convert)


def _schema(kind: str | list[str], **keywords: Any) -> Schema:
    return {"type": kind} | {keyword: value for keyword, value in keywords.items() if value is not None}


def _as_function(convert: str) -> str:
    """The function that does what a `convert` spells out."""
    return convert.removesuffix("({})") if convert.endswith("({})") else f"lambda it: {convert.format('it')}"


def integer(least: int | None = None, most: int | None = None) -> Type:
    return Type(_schema("integer", minimum=least, maximum=most), "int", c="integer")


def number(least: float | None = None, most: float | None = None, *, above: float | None = None) -> Type:
    return Type(_schema("number", minimum=least, maximum=most, exclusiveMinimum=above), "float", c="number")


def text(shortest: int | None = None, longest: int | None = None) -> Type:
    return Type(_schema("string", minLength=shortest, maxLength=longest), "str", c="text")


def any_of(*kinds: str) -> Type:
    """Any value of these JSON types."""
    return Type(_schema(list(kinds)))


def choice(*values: str | int, enum: str = "") -> Type:
    """One of some values. With `enum`, C has an enum of that name for them."""
    annotation = f"Literal[{', '.join(json.dumps(v) if isinstance(v, str) else repr(v) for v in values)}]"
    if all(type(value) is int for value in values):
        return Type(_schema("integer", enum=list(values)), annotation, c="integer", choices=values)
    c = "text" if all(isinstance(value, str) for value in values) else "json"
    return Type({"enum": list(values)}, annotation, c=f"enum {enum}" if enum else c, choices=values)


def dtype(*names: str) -> Type:
    return replace(choice(*names), c="dtype").in_python("DType", "_settings.dtype({})")


def list_of(item: Type, least: int | None = None, most: int | None = None, *, unique: bool = False) -> Type:
    schema = _schema("array", items=item.schema, minItems=least, maxItems=most, uniqueItems=unique or None)
    convert = "{}" if item.convert == "{}" else f"_settings.each({{}}, {_as_function(item.convert)})"
    c = f"{item.c}s" if item.c in ("integer", "number", "text") else "json"
    return Type(schema, f"Sequence[{item.python}]", convert, c, item.path)


def either(*types: Type) -> Type:
    """The first that fits. In C, an item or a list of them is a list. Other unlike types stay JSON."""
    readers = {each.c for each in types}
    longest = max(types, key=lambda each: len(each.c))
    alike = readers <= {longest.c, longest.c.removesuffix("s")}
    return Type(
        {"anyOf": [each.schema for each in types]},
        " | ".join(each.python for each in types),
        next((each.convert for each in reversed(types) if each.convert != "{}"), "{}"),
        longest.c if alike else "json",
        max(each.path for each in types),
        tuple(value for each in types for value in each.choices),
    )


def repeated(item: Type, items: Type, copies: int = 1) -> Type:
    """A list, or a lone item that is the same pipeline as a list of its copies.

    To let a released setting take a list too, use `either`, which leaves a lone item as it is written.
    """
    both = either(item, items)
    return replace(both, schema=both.schema | {"x-repeat": copies})


def ordered(members: Type) -> Type:
    """An object whose order counts among members of equal values. Such a one becomes a list of objects."""
    marked = replace(members, schema=members.schema | {"x-ordered": True})
    return either(marked, list_of(members, 1, 16384)).in_python(members.python, members.convert)


def record(required: dict[str, Type], **optional: Type) -> Type:
    properties = {name: member.schema for name, member in (required | optional).items()}
    return Type(_schema("object", properties=properties, required=list(required), additionalProperties=False))


def by_name(value: Type, least: int | None = None, most: int | None = 16384) -> Type:
    """A value for each of some fields."""
    schema = _schema(
        "object",
        propertyNames=NAME.schema,
        additionalProperties=value.schema,
        minProperties=least,
        maxProperties=most,
    )
    each = "" if value.convert == "{}" else f", {_as_function(value.convert)}"
    annotation = f"Mapping[str, {value.python}] | Mapping[int, {value.python}]"
    return Type(schema, annotation, f"_settings.by_name({{}}{each})", path=value.path)


def map_of(value: Type) -> Type:
    return Type(_schema("object", additionalProperties=value.schema), f"Mapping[str, {value.python}]")


def annotated(kind: Type, **keywords: Any) -> Type:
    """With more of JSON Schema's keywords."""
    return replace(kind, schema=keywords | kind.schema)


FLAG = Type({"type": "boolean"}, "bool", c="flag")
EXACT_NUMBER = replace(number(), c="json")  # a double would round large integers
NAME = text(1, 1024).named("name").in_python("Name", "_settings.name({})")
NAMES = list_of(NAME, 1, 16384, unique=True).named("names")
NAME_OR_NAMES = either(NAME, NAMES)
NAME_LIST = NAMES.in_python("Name | Iterable[Name]", "_settings.names({})")  # only Python takes a lone name
POSITION = integer(0, 1 << 62).named("position")
LENGTH = integer(1, 1 << 27).named("length")
WINDOW = integer(1, 1 << 20).named("window")
ITEM = any_of("number", "string", "boolean").in_python("Any", "_settings.item({})")  # of a field

PATH = Type(_schema("string", minLength=1, format="path"), "Path", c="text", path="path").named("path")
PATTERN = Type(_schema("string", minLength=1, format="pattern"), c="text", path="pattern").named("pattern")
PATTERNS = repeated(PATTERN, list_of(PATTERN, 1)).named("files").in_python("Files")

# In the order of feedline_dtype, which starts at 1.
INTEGERS = "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"
FLOATS = "float16", "bfloat16", "float32", "float64"
DTYPE = dtype("bool", *INTEGERS, *FLOATS, "string", "bytes").named("dtype")

_SHAPE = annotated(
    list_of(integer(-1, 1 << 30), most=7),
    description="`[]` is a scalar, and -1 a dimension of any length.",
    default=[],
)
_DEFAULT = annotated(
    any_of("number", "string", "boolean", "array"),
    description="Stands in for a missing value: the whole value, or one item, which fills a fixed shape "
    "and stands for JSON's null items.",
)
_FIELD = record({"dtype": DTYPE}, shape=_SHAPE, default=_DEFAULT).named("field")
ANY_FIELDS = by_name(_FIELD).named("any_fields").in_python("Fields", "_settings.fields({})")
FIELDS = annotated(ANY_FIELDS, minProperties=1).named("fields")

_AS_JSON = annotated(FLAG, description="Whether to give the value's JSON text.", default=False)
_JSON_FIELD = annotated(
    record({}, dtype=DTYPE, shape=_SHAPE, default=_DEFAULT, json=_AS_JSON),
    anyOf=[{"required": ["dtype"]}, {"required": ["json"]}],
).named("json_field")
JSON_FIELDS = by_name(_JSON_FIELD, least=1).named("json_fields").in_python("Fields", "_settings.fields({})")

SOURCE = Type({"$ref": "#/$defs/source"})
OPS = annotated(list_of(Type({"$ref": "#/$defs/operator"}), most=256).named("ops"), default=[])
