# Has RDoc document a part of the standard library, again and again.
require "rdoc/rdoc"
require "tmpdir"

sources = %w[optparse.rb net/http.rb fileutils.rb].map { |name| File.join(RbConfig::CONFIG["rubylibdir"], name) }
loop do
  Dir.mktmpdir(nil, ".") { |folder| RDoc::RDoc.new.document(["--quiet", "--op", "#{folder}/html", *sources]) }
end
