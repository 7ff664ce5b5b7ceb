"""A minimal HTTP client, which uses little enough CPU to load a server on the same cores."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


@dataclass
class Connection:
    """A keep-alive connection on loopback. Reply bodies are read and discarded."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def send(self, method: str, path: str, headers: str, body: str | bytes = "") -> int:
        """Returns the status. Each line of `headers` must end in CRLF, and a text `body` must be ASCII."""
        head = f"{method} {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n{headers}content-length: {len(body)}\r\n\r\n"
        self.writer.write(head.encode("ascii") + (body.encode("ascii") if isinstance(body, str) else body))
        reply = await self.reader.readuntil(b"\r\n\r\n")
        if b"transfer-encoding: chunked" in reply.lower():
            while size := int(await self.reader.readline(), 16):
                await self.reader.readexactly(size + 2)
            await self.reader.readline()
        else:
            await self.reader.readexactly(sum(map(int, LENGTH.findall(reply))))
        return int(reply[9:12])


@asynccontextmanager
async def connect(port: int) -> AsyncIterator[Connection]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        yield Connection(reader, writer)
    finally:
        writer.close()
