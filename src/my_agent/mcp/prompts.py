"""A server's prompts, and their arguments as typed after a slash command."""

from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.models.errors import UsageError
from my_agent.skills.templates import words


class RemotePrompt(NamedTuple):
    name: str
    description: str
    arguments: tuple[str, ...]
    required: frozenset[str]

    @property
    def usage(self) -> str:
        return " ".join(name if name in self.required else f"[{name}]" for name in self.arguments)

    def parse(self, text: str) -> dict[str, str]:
        """The arguments, from `name=value` or values in order; the last takes the words that are left."""
        given: dict[str, str] = {}
        loose = []
        for word in words(text):
            name, equals, value = word.partition("=")
            if equals and name in self.arguments:
                given[name] = value
            else:
                loose.append(word)
        free = [name for name in self.arguments if name not in given]
        if loose and not free:
            raise UsageError(msg("The prompt {name} has no place for {word!r}.", name=self.name, word=loose[0][:80]))
        if len(loose) > len(free):
            loose[len(free) - 1 :] = [" ".join(loose[len(free) - 1 :])]
        given |= dict(zip(free, loose, strict=False))
        if not self.required <= given.keys():
            raise UsageError(msg("The prompt {name} takes: {usage}", name=self.name, usage=self.usage))
        return given
