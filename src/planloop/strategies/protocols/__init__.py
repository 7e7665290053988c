"""The ways in which a ReAct step is asked for and read."""

from planloop.strategies.protocols.base import Protocol
from planloop.strategies.protocols.json import JsonProtocol
from planloop.strategies.protocols.native import NativeProtocol
from planloop.strategies.protocols.text import TextProtocol
from planloop.strategies.protocols.xml import XmlProtocol

PROTOCOLS: dict[str, Protocol] = {
    "native": NativeProtocol(),
    "text": TextProtocol(),
    "json": JsonProtocol(),
    "xml": XmlProtocol(),
}
