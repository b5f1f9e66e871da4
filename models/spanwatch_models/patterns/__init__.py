"""Which of the user's damage scenarios a change of frequencies is most like."""
