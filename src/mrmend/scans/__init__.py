"""Reading, writing, finding, converting and conforming scans."""
