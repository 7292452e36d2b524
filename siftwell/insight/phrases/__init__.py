"""Finding the phrases that set some reviews apart from others, in any language."""


def spelt(characters: str) -> str:
    """A phrase as it is shown, from the characters that it takes up in a review."""
    return " ".join(characters.replace("İ", "i").lower().split())
