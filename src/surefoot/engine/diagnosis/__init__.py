"""Why a run is not moving."""
