"""The browser's tools, named here so that a clash is found without importing Playwright."""

#: A small model reads slowly, and picks worse from a long list.
FOR_SMALL_MODELS = ("click", "type_text", "select", "check", "answer_dialog", "read")

TOOL_NAMES: tuple[str, ...] = (
    *("click", "type_text", "select", "check", "press", "navigate", "back", "read"),
    *("double_click", "hover", "drag", "scroll", "wait", "answer_dialog"),
    *("switch_tab", "close_tab", "upload", "download"),
)

#: What `screen=True` adds.
FALLBACK_NAMES = ("screenshot", "click_at", "type_keys", "hover_at", "drag_at", "scroll_at", "zoom")
