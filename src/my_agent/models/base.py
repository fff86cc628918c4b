"""The base of all data classes, and the type of a field that may hold one of our sentences."""

from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from my_agent.i18n import Sentence


class Sentences(dict[str, Sentence]):
    """A record's sentences, by their English text. As pydantic's `context`, a dump fills it and validation reads it."""


def _keep_sentence(value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> str:
    text: str = value if isinstance(value, Sentence) else validate(value)
    return info.context.get(text, text) if isinstance(info.context, Sentences) else text


def _note_sentence(text: str, info: SerializationInfo) -> str:
    if isinstance(text, Sentence) and isinstance(info.context, Sentences):
        info.context[text] = text
    return text


Words = Annotated[str, WrapValidator(_keep_sentence), PlainSerializer(_note_sentence, when_used="json")]
"""Text that may come from `msg`. A plain `str` field would drop the template. In JSON it is the English text."""


class Frozen(BaseModel):
    """Immutable data. Unknown fields are ignored, so a record from a later release still opens."""

    # Validators are built on first use, which keeps start-up short.
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True, serialize_by_alias=True)
