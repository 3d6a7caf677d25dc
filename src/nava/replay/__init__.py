"""Operations on recorded runs."""
