"""What every table is declared with. A test holds the migrations to the declared tables."""

from sqlalchemy import BigInteger, Integer, MetaData

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
    }
)

# SQLite numbers rows by itself only in a column declared exactly as INTEGER.
SERIAL = BigInteger().with_variant(Integer, "sqlite")
