"""What the shop sells. Some names are alike on purpose."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Product:
    name: str
    price: float
    about: str
    stock: int

    @property
    def slug(self) -> str:
        return self.name.lower().replace(" ", "-")


PRODUCTS = {
    product.slug: product
    for product in (
        Product("Wireless Mouse Pad", 19.0, "Charges a mouse while it is in use.", 31),
        Product("Wireless Mouse", 24.5, "Runs for a year on one battery.", 12),
        Product("Wired Mouse", 11.0, "Three buttons and a two-metre cable.", 48),
        Product("Wireless Keyboard", 49.0, "Pairs with three computers.", 7),
        Product("Mechanical Keyboard", 89.0, "Tactile switches in an aluminium case.", 4),
        Product("Desk Lamp", 34.0, "Dimmable, with a warm and a cool setting.", 19),
        Product("Laptop Stand", 29.0, "Folds flat, and holds up to 8 kg.", 23),
        Product("USB Hub", 22.0, "Four ports and a card reader.", 40),
        Product("Webcam", 59.0, "1080p, with a shutter.", 9),
        Product("Headset", 72.0, "Closed cups and a boom microphone.", 15),
    )
}
