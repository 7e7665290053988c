from pathlib import Path


def order(product: str) -> str:
    """Order a product."""
    with Path("orders").open("a") as file:
        print(product, file=file)
    return f"Ordered {product}."


def has_lamp(run):
    return Path("orders").read_text() == "lamp\n"
