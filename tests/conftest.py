import os

# No test may write into the user's own cache. One that needs a cache names a temporary folder.
os.environ["CURRICULUM_FA_CACHE"] = "off"
