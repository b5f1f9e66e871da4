"""The [model] table: how the surrogate is made, and the parameters of a site with no girder."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from spanwatch.settings.section import Section
from spanwatch_models.parameters import Parameter

MAX_PARAMETERS = 200
TABLE_COLUMNS = ("run", "mode", "frequency_hz")


class ParameterSettings(Section):
    name: str = Field(min_length=1, max_length=64)  # its column in a population
    label: str | None = Field(None, min_length=1, max_length=200)
    neighbours: tuple[str, ...] = ()


NameOrTable = Annotated[
    ParameterSettings, BeforeValidator(lambda entry: {"name": entry} if isinstance(entry, str) else entry)
]


class ModelSettings(Section):
    seed: NonNegativeInt = 0
    parameters: tuple[NameOrTable, ...] = Field((), max_length=MAX_PARAMETERS)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = [parameter.name for parameter in self.parameters]
        taken = set(TABLE_COLUMNS)
        for parameter in self.parameters:
            if parameter.name.casefold() in taken:
                raise ValueError(f"parameters: the column name {parameter.name!r} is taken; choose another")
            taken.add(parameter.name.casefold())
            for neighbour in parameter.neighbours:
                if neighbour == parameter.name or neighbour not in names:
                    raise ValueError(f"parameters: {parameter.name!r} has a neighbour {neighbour!r}; name another one")
        return self

    def named_parameters(self) -> tuple[Parameter, ...]:
        """The site's own parameters, which take the place of a girder's regions."""
        return tuple(
            Parameter(own.name, "region", own.label or own.name, self._neighbours(own)) for own in self.parameters
        )

    def _neighbours(self, own: ParameterSettings) -> tuple[int, ...]:
        return tuple(
            index
            for index, other in enumerate(self.parameters)
            if other.name in own.neighbours or own.name in other.neighbours
        )
