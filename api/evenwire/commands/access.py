"""Verbs for tenants, tokens and the audit log."""

from typing import Annotated, Unpack

import typer

from evenwire.commands.arguments import Id, NewName, Ref
from evenwire.commands.session import Session
from evenwire.commands.verbs import Group, command
from evenwire.fields import QuotaFields, TokenFields

tenants = Group("tenants", "Tenants and their quotas, for operators.")
tokens = Group("tokens", "Bearer tokens.")

Project = Annotated[
    str | None, typer.Option("--keystone-project", help="The Keystone project that maps to it.")
]
Domains = Annotated[
    list[str] | None,
    typer.Option(help="A domain that its endpoints may be in. Repeatable; '' for none."),
]


def register(app: typer.Typer) -> None:
    tenants.register(app)
    tokens.register(app)
    app.command("identity", rich_help_panel="The API")(command(identity))
    app.command("quotas", rich_help_panel="The API")(command(show_quotas))
    app.command("audit-log", rich_help_panel="The API")(command(audit_log))


def identity(session: Session) -> None:
    """Show the role and tenant of the token in use."""
    session.show(session.client.identity())


def show_quotas(session: Session) -> None:
    """Show the tenant's quotas."""
    session.show(session.client.quotas())


def audit_log(session: Session) -> None:
    """List who changed what, for operators."""
    session.show_all(session.client.audit_log(), "created_at actor role tenant_id action target")


@tenants.verb("create")
def create_tenant(
    session: Session,
    name: NewName,
    keystone_project_id: Project = None,
    domains: Domains = None,
    **quotas: Unpack[QuotaFields],
) -> None:
    """Add a tenant."""
    create = session.client.tenants.create
    session.show(create(name, keystone_project_id=keystone_project_id, domains=domains, **quotas))


@tenants.verb("list")
def list_tenants(session: Session) -> None:
    """List tenants."""
    session.show_all(session.client.tenants.list(), "id name keystone_project_id created_at")


@tenants.verb("show")
def show_tenant(session: Session, name: Ref) -> None:
    """Show a tenant and its quotas."""
    session.show(session.client.tenants.find(name))


@tenants.verb("update")
def update_tenant(
    session: Session,
    name: Ref,
    keystone_project_id: Project = None,
    domains: Domains = None,
    **quotas: Unpack[QuotaFields],
) -> None:
    """Change a tenant's quotas or domains."""
    api = session.client.tenants
    session.show(
        api.update(
            api.find(name).id, keystone_project_id=keystone_project_id, domains=domains, **quotas
        )
    )


@tenants.verb("delete")
def delete_tenant(session: Session, name: Ref) -> None:
    """Delete a tenant. Its usage is kept."""
    tenant = session.client.tenants.find(name)
    session.client.tenants.delete(tenant.id)
    session.deleted(tenant.id)


@tokens.verb("create")
def create_token(session: Session, **fields: Unpack[TokenFields]) -> None:
    """Issue a token, and print its secret, which cannot be shown again."""
    issued = session.client.tokens.create(tenant_id=session.tenant_id, **fields)
    session.show_secret(issued, issued.token, f"Issued the {issued.role} token {issued.id}.")


@tokens.verb("list")
def list_tokens(session: Session) -> None:
    """List tokens, without their secrets."""
    session.show_all(session.client.tokens.list(), "id role tenant_id name expires_at held")


@tokens.verb()
def revoke(session: Session, token_id: Id) -> None:
    """Revoke a token."""
    session.client.tokens.revoke(token_id)
    session.done(f"Revoked {token_id}.", {"revoked": token_id})
