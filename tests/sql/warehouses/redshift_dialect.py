"""The real Redshift dialect without TLS, which its URL cannot disable."""

from sqlalchemy_redshift.dialect import RedshiftDialect_redshift_connector


class PlaintextDialect(RedshiftDialect_redshift_connector):
    supports_statement_cache = False

    def create_connect_args(self, url):
        args, kwargs = super().create_connect_args(url)
        return args, {**kwargs, "ssl": False, "password": ""}
