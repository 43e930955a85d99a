"""Driving the Tune page's lists as the browser does."""


def row_of(terms, name):
    return next(row for row in terms.list.shown["rows"] if row["name"] == name)


def send(module, **message):
    module._handle_custom_msg(message, [])


def ask(terms, term, /, **request):
    """Send what a control in a term's row sends."""
    send(terms.list, key=row_of(terms, term)["key"], **request)


def finish_work(ui):
    """Do what the browser would ask for, until no panel has work left."""
    while waiting := [panel for panel in ui.screen.shown if panel.caption.progress < 1]:
        before = waiting[0].caption.progress
        send(waiting[0].caption, type="more")
        assert waiting[0].caption.progress != before, "the browser would not ask again"
