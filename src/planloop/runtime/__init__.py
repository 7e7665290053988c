"""The context itself: dispatch, approval, limits, recording and playback."""
