"""Server-sent events, read as their bytes arrive."""


class EventStream:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[str] = []

    def feed(self, chunk: bytes) -> list[str]:
        """The data of each event that this chunk completes."""
        self._line += chunk
        if b"\n" not in chunk:
            return []
        *lines, self._line = self._line.split(b"\n")
        events = []
        for raw in lines:
            line = raw.decode("utf-8", "replace").removeprefix("\ufeff").rstrip("\r")
            if line.startswith("data:"):
                self._data.append(line[5:].strip())
            elif not line:
                events.append("\n".join(self._data))
                self._data = []
        return [data for data in events if data]

    def close(self) -> list[str]:
        """The last event, from a server that leaves out the blank line after it."""
        return self.feed(b"\n\n")
