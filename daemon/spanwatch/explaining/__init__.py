"""Why a window got its verdict."""
