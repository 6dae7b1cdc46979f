"""A page as a parser sees it, for tests that need no browser."""

from html.parser import HTMLParser


class Document(HTMLParser):
    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, f"{response.url}: {response.text[-600:]}"
        self.url, self.size = response.url, len(response.content)
        self.tags, self.marks, self._pieces, self._labels = [], [], [], []
        self._open, self.words = [], []  # the latter, each stretch of what was said
        self.feed(response.text)
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "div":
            self._words_from = len(self._pieces) if ("class", "words") in attributes else None
        if tag in ("a", "mark"):
            self._open.append((dict(attributes), len(self._pieces)))

    def handle_endtag(self, tag):
        if tag == "div" and self._words_from is not None:
            self.words.append("".join(self._pieces[self._words_from :]))
            self._words_from = None
        if tag in ("a", "mark"):
            attributes, start = self._open.pop()
            text = "".join(self._pieces[start:])
            if tag == "a":
                self._labels.append((text, attributes["href"]))
                if attributes.get("class") == "pin":  # a finding's number, amid the words
                    del self._pieces[start:]
            else:
                self.marks.append((attributes["class"], text))

    def handle_data(self, data):
        self._pieces.append(data)

    def link(self, label):
        """Of the first whose text holds this."""
        return next(address for text, address in self._labels if label in text)

    @property
    def links(self):
        return [address for _, address in self._labels]

    def ids(self, prefix):
        named = (attributes.get("id", "") for _, attributes in self.tags)
        return [name.removeprefix(prefix) for name in named if name.startswith(prefix)]
