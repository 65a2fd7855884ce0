"""What an agent, and the code that it wrote, may see."""
