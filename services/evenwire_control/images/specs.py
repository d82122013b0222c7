"""What callers can ask about images and their grants."""

from evenwire_control.core.fields import Id, Name, Strict


class ImageGrantSpec(Strict):
    image: Name
    tenant_id: Id | None = None
    """Defaults to the tenant that the operator acts for."""
    public: bool = False
    """Let every tenant run the image, and so read whatever it serves."""
