"""One reader per family of formats. A reader parses the header and returns a `StoredImage`.

`formats.py` imports a reader on first use, so a rare format's library costs no start-up time.
"""
