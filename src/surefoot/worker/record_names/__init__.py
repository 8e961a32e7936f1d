"""Noticing a record's name that a loop uses again for another call, which would be given the first call's value."""
