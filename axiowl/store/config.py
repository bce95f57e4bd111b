"""Reading `config.toml`."""

import msgspec

from axiowl.core.errors import AxiOwlError
from axiowl.core.settings import Settings


def load_settings(path: str) -> Settings:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
    except FileNotFoundError:
        return Settings()
    except UnicodeDecodeError:
        raise AxiOwlError(f"{path} is not UTF-8 text; save it again with the encoding UTF-8") from None
    import tomllib

    try:
        values = tomllib.loads(text)
        for name in values.keys() - Settings.__struct_fields__:
            raise AxiOwlError(f"{path} has an unknown setting {name!r}; {_suggestion(name)}")
        return msgspec.convert(values, Settings)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise AxiOwlError(f"{path} is not valid: {str(error).replace('$.', '')}; correct or remove that line") from None


def _suggestion(name: str) -> str:
    import difflib

    known = Settings.__struct_fields__
    close = difflib.get_close_matches(name.lower(), known, 1)
    return f"did you mean {close[0]!r}?" if close else f"the settings are {', '.join(known)}"
