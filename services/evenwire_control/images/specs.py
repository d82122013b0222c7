"""What callers can ask about images and their grants."""

from evenwire_control.core.fields import Id, Name, Strict


class ImageGrantSpec(Strict):
    image: Name
    """An image that hosts offer, or will."""
    tenant_id: Id | None = None
    """The tenant that may run it, which is the one that the operator acts for unless given."""
    public: bool = False
    """Let every tenant run the image, and so read whatever it serves."""
