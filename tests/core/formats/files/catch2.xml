<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="c3" rng-seed="3931210559" xml-format-version="3" catch2-version="3.7.1">
  <TestCase name="cart" filename="c3.cc" line="5">
    <BenchmarkResults name="total" samples="5" resamples="100" iterations="47" clockResolution="44.4137" estimatedDuration="225130">
      <!-- All values in nano seconds -->
      <mean value="2116.33" lowerBound="1395.53" upperBound="4273.82" ci="0.95"/>
      <standardDeviation value="1439.16" lowerBound="1.39587" upperBound="1765.58" ci="0.95"/>
      <outliers variance="0.795675" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <BenchmarkResults name="checkout with a name too long for its column, and a hyphen-ated supercalifragilisticexpialidocious_identifier_xx 16" samples="5" resamples="100" iterations="1" clockResolution="44.4137" estimatedDuration="267590">
      <!-- All values in nano seconds -->
      <mean value="39430.8" lowerBound="39010" upperBound="40585.2" ci="0.95"/>
      <standardDeviation value="780.489" lowerBound="75.5248" upperBound="996.693" ci="0.95"/>
      <outliers variance="0.16" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <Section name="empty" filename="c3.cc" line="6">
      <BenchmarkResults name="total" samples="5" resamples="100" iterations="297" clockResolution="44.4137" estimatedDuration="221265">
        <!-- All values in nano seconds -->
        <mean value="133.818" lowerBound="133.602" upperBound="134.255" ci="0.95"/>
        <standardDeviation value="0.406125" lowerBound="0.0494846" upperBound="0.544331" ci="0.95"/>
        <outliers variance="0.16" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
      </BenchmarkResults>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <TestCase name="search" filename="c3.cc" line="7">
    <BenchmarkResults name="total" samples="5" resamples="100" iterations="32" clockResolution="44.4137" estimatedDuration="222720">
      <!-- All values in nano seconds -->
      <mean value="846.55" lowerBound="839.788" upperBound="866.456" ci="0.95"/>
      <standardDeviation value="13.2761" lowerBound="0.148429" upperBound="16.4065" ci="0.95"/>
      <outliers variance="0.16" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <BenchmarkResults name="broken">
      <failed message="no index"/>
    </BenchmarkResults>
    <Exception filename="c3.cc" line="7">
      no index
    </Exception>
    <OverallResult success="false" skips="0"/>
  </TestCase>
  <TestCase name="tax" filename="c3.cc" line="8">
    <Expression success="false" type="REQUIRE" filename="c3.cc" line="8">
      <Original>
        fib(3)==4
      </Original>
      <Expanded>
        3 == 4
      </Expanded>
    </Expression>
    <OverallResult success="false" skips="0"/>
  </TestCase>
  <OverallResults successes="0" failures="2" expectedFailures="0" skips="0"/>
  <OverallResultsCases successes="1" failures="2" expectedFailures="0" skips="0"/>
</Catch2TestRun>
