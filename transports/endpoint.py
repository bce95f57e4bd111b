"""`runtime/endpoint`: how clients find the service. Lines of `key=value`, for this user's eyes only."""

from axiowl.system.files import open_private, replace_file, require_own
from axiowl.system.paths import Layout


class Endpoint:
    def __init__(self, address: str, secret: str, pid: int, version: str) -> None:
        self.address, self.secret, self.pid, self.version = address, secret, pid, version

    def publish(self, layout: Layout) -> None:
        replace_file(layout.endpoint, "".join(f"{key}={value}\n" for key, value in vars(self).items()).encode())

    @classmethod
    def read(cls, layout: Layout) -> "Endpoint | None":
        try:
            require_own(layout.runtime)
            require_own(layout.endpoint)
            with open(layout.endpoint, "rb", opener=open_private) as file:
                fields = dict(line.decode().split("=", 1) for line in file.read().splitlines())
            return cls(fields["address"], fields["secret"], int(fields["pid"]), fields["version"])
        except (FileNotFoundError, KeyError, ValueError):
            return None

    def is_older_than(self, version: str) -> bool:
        def numbers(text: str) -> list[int]:
            return [int(part) for part in text.split(".") if part.isdecimal()]

        return numbers(self.version) < numbers(version)
