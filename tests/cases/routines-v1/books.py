"""The tools of the routines in this folder. The first release ran them, too."""

import json

from planloop import tool

CUSTOMERS = {"Alder Europe": 70, "Alder": 71, "Birch": 85, "Cedar": 93, "Dune": 99}
BILLS = {
    71: [{"id": "b-11", "amount": 120.5}, {"id": "b-12", "amount": 30}],
    85: [{"id": "b-21", "amount": 300}],
    93: [{"id": "b-31", "amount": 900}, {"id": "b-32", "amount": 5}],
}


class Books:
    def __init__(self):
        self.writes = []
        self.tools = [self.find, self.account, self.bills, self.pay, self.open_ticket, self.send]

    @tool(read_only=True)
    async def find(self, name: str) -> list[dict]:
        """Search the customers."""
        return [{"name": n, "id": i} for n, i in CUSTOMERS.items() if name in n]

    @tool(read_only=True)
    async def account(self, id: int) -> str:
        """An account, as JSON in text."""
        state = "held" if id == 85 else "open"
        return json.dumps({"state": state, "file": f"a{id}", "by": {"7": "Ann", "Cedar": "Bo"}})

    @tool(read_only=True)
    async def bills(self, id: int) -> list[dict]:
        """A customer's bills."""
        return BILLS.get(id, [])

    async def pay(self, bill: str, amount: float, note: str = "") -> dict:
        """Pay a bill."""
        self.writes.append(["pay", bill, amount, note])
        if note == "lost":
            raise KeyError("receipt")
        return {"bill": bill, "paid": amount}

    async def open_ticket(self, name: str) -> str:
        """Open a ticket."""
        self.writes.append(["open_ticket", name])
        return f"Other, code: T-1\n{name}, code: T-{len(name) * 111}."

    async def send(self, text: str, urgent: bool = False, copies: int | None = None) -> None:
        """Send a message."""
        self.writes.append(["send", text, urgent, copies])
